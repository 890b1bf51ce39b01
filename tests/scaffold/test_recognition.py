import codecs
import json

import pytest
import yaml

from pytest_agentproof.errors import Unreadable
from pytest_agentproof.scaffold.contracts import recognise
from pytest_agentproof.scaffold.survey import ProjectSurvey

PORT = "${{ port }}"
FLASK = "from flask import Flask\napp = Flask(__name__)"
FACTORY = "import flask\ndef create_app({}):\n    return flask.Flask(__name__)"
MANAGE = {"manage.py": "from django.core.management import execute_from_command_line"}
RUNSERVER = f"python manage.py runserver 127.0.0.1:{PORT} --noreload"
MIGRATE = "python manage.py migrate --noinput"
NEW_DATABASE = {"DATABASE_URL": "sqlite:///${{ state }}/db.sqlite3"}
FROM_A_VARIABLE = (
    "import flask_sqlalchemy\nSQLALCHEMY_DATABASE_URI = os.environ.get('DATABASE_URL') or 'sqlite:///a.db'\n"
)


def flask(target):
    return f"python -m flask --app {target} run --no-reload --port {PORT}"


def manifest(**keys):
    return json.dumps({"name": "shop", **keys})


def proposal(workspace, files):
    return recognise(ProjectSurvey(workspace.write(files).root))


APPS = {
    "flask": ({"app.py": FLASK, "tests/app.py": FLASK, "broken.py": "Flask(("}, {"start": flask("app:app")}),
    "flask in a folder": ({"back end/server.py": FLASK}, {"start": flask("server:app"), "cwd": "back end"}),
    "flask factory in src": (
        {"src/shop/__init__.py": FACTORY.format("config=None")},
        {"start": flask("src/shop:create_app")},
    ),
    "flask factory that needs arguments": (
        {"shop/__init__.py": FACTORY.format("config"), "wsgi.py": "application = create_app('dev')"},
        {"start": flask("wsgi:application")},
    ),
    "fastapi in a namespace package": (
        {"api/app/main.py": "from app.routes import router\napi: FastAPI = FastAPI()"},
        {"start": f"python -m uvicorn app.main:api --port {PORT}", "cwd": "api"},
    ),
    "fastapi factory": (
        {"src/shop/__init__.py": "", "src/shop/web.py": "def make():\n    return FastAPI()"},
        {"start": f"python -m uvicorn shop.web:make --factory --app-dir src --port {PORT}"},
    ),
    "django on sqlite": (
        {**MANAGE, "shop/settings.py": "DATABASES = {'ENGINE': 'django.db.backends.sqlite3', 'NAME': BASE_DIR / 'db'}"},
        {"start": RUNSERVER, "prepare": [MIGRATE]},
    ),
    "django on a database that a variable names": (
        {**MANAGE, "shop/settings.py": "DATABASES = {'default': dj_database_url.config(conn_max_age=500)}"},
        {"start": RUNSERVER, "prepare": [MIGRATE], "env": NEW_DATABASE},
    ),
    "django on a file and at an address that variables name": (
        {
            **MANAGE,
            "shop/settings.py": "DATABASES = {'ENGINE': 'django.db.backends.sqlite3', 'NAME': os.getenv('DB', 'a')}\n"
            "SITE = os.getenv('SITE', 'http://localhost:8000')",
        },
        {"start": RUNSERVER, "prepare": [MIGRATE], "env": {"DB": "${{ state }}/db.sqlite3", "SITE": "${{ url }}"}},
    ),
    "django keeps its own settings, whatever pytest-django exports": (
        {"manage.py": "import django, os\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'shop.settings')"},
        {"start": RUNSERVER, "env": {"DJANGO_SETTINGS_MODULE": "shop.settings"}},
    ),
    "flask with migrations, named by .flaskenv": (
        {
            ".flaskenv": "FLASK_APP=blog.py",
            "app/__init__.py": FACTORY.format("") + "\nfrom flask_migrate import Migrate",
            "blog.py": "app = create_app()",
            "config.py": FROM_A_VARIABLE,
            "migrations/env.py": "",
        },
        {"start": flask("blog:app"), "prepare": ["python -m flask --app blog:app db upgrade"], "env": NEW_DATABASE},
    ),
    "node with a port of its own": (
        {"package.json": manifest(scripts={"start": "node server.js"}), "server.js": "app.listen(3000)"},
        {"start": "npm run start", "port": 3000},
    ),
    "node that takes a port": (
        {"package.json": manifest(scripts={"dev": "node s.js"}), "s.js": "const port = 3000; f(process.env.PORT)"},
        {"start": "npm run dev"},
    ),
    "static": ({"public/index.html": "", "docs/index.html": ""}, {"static": "public"}),
}


@pytest.mark.parametrize(("files", "app"), APPS.values(), ids=APPS)
def test_how_an_app_is_started(workspace, files, app):
    assert proposal(workspace, files).settings["app"] == app


@pytest.mark.parametrize(
    ("app", "settings"),
    [
        (MANAGE, "DATABASES = {'ENGINE': 'django.db.backends.postgresql'}"),
        (MANAGE, "DATABASES = {'default': dj_database_url.config(env='SHOP_DB')}"),
        (MANAGE, "DATABASES = {'default': dj_database_url.parse(os.environ['SHOP_DB'])}"),
        (MANAGE, "DATABASES = {'default': env.db('SHOP_DB')}"),
        (MANAGE, "load_dotenv(override=True)\nDATABASES = {'default': env.db()}"),
        ({"app.py": FLASK}, FROM_A_VARIABLE + "SQLALCHEMY_DATABASE_URI = 'postgresql:///shop'"),
        ({"app.py": FLASK}, FROM_A_VARIABLE + "app.config.from_pyfile('local.cfg')"),
        ({"app.py": "app = FastAPI()"}, "import psycopg"),
    ],
)
def test_a_database_that_may_be_somebodys_is_left_alone_with_a_warning(workspace, app, settings):
    found = proposal(workspace, {**app, "shop/settings.py": settings})
    assert list(found.settings["app"]) == ["start"]
    assert "give the proof its own" in found.advice[0]


def test_a_port_is_found_in_a_script_with_no_ending(workspace):
    files = {"package.json": manifest(scripts={"start": "node ./bin/www"}), "bin/www": "listen(process.env.PORT)"}
    assert proposal(workspace, files).advice == ()


def test_a_development_server_is_ready_once_it_has_compiled(workspace):
    found = proposal(workspace, {"package.json": manifest(scripts={"start": "react-scripts start"})})
    assert found.settings["app"]["ready"] == "/"


def test_a_built_page_does_not_load_the_published_scripts(workspace):
    config = "export default { base: 'https://shop.example.invalid/' }"
    files = {"package.json": manifest(scripts={"build": "vite build"}), "index.html": "", "vite.config.js": config}
    settings = proposal(workspace, files).settings
    assert settings["build"].endswith("--base /")
    assert settings["app"]["start"].endswith("--base /")


def test_a_command_is_run_only_if_it_knows_help(workspace):
    files = {"pyproject.toml": '[project.scripts]\nbrew-tea = "tea.cli:main"', "src/tea/__init__.py": ""}
    assert proposal(workspace, files | {"src/tea/cli.py": "import os"}).name == "package-imports"
    found = proposal(workspace, {"src/tea/cli.py": "import argparse"})
    assert found.contract["when"] == [{"run": "brew-tea --help"}]
    assert "pip install -e ." in found.advice[0]


def test_a_front_end_is_built_and_borrows_its_packages(workspace):
    package = manifest(scripts={"dev": "vite", "build": "tsc && vite build"}, devDependencies={"vite": "*"})
    found = proposal(workspace, {"web/package.json": package, "web/index.html": "", "web/yarn.lock": ""})
    assert found.settings == yaml.safe_load("""
        link: [web/node_modules]
        build: cd web && npm run build -- --sourcemap
        app:
          start: npx --no -- vite preview --host 127.0.0.1 --port ${{ port }} --strictPort
          cwd: web
    """)
    assert found.advice == ("Install the packages first: cd web && yarn install --frozen-lockfile",)
    assert "There is also a Vite app" in proposal(workspace, {"app.py": FLASK}).advice[0]


def test_a_librarys_examples_and_documentation_are_not_the_app(workspace):
    files = {"pyproject.toml": '[project]\nname = "Tea.Pot"', "helpers/__init__.py": "", "tea_pot/__init__.py": ""}
    found = proposal(workspace, files | {"examples/app.py": FLASK, "docs/index.html": ""})
    assert (found.kind, found.settings) == ("a Python library (tea_pot/__init__.py)", {})


def test_a_loose_script_is_not_imported_since_that_would_run_it(workspace):
    assert proposal(workspace, {"deploy.py": "deploy()"}).name == "example"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_are_read_as_people_save_them(workspace, encoding):
    package = manifest(scripts={"start": "node ."})
    assert "a Node app" in proposal(workspace, {"package.json": package.encode(encoding)}).kind
    assert "a Flask app" in proposal(workspace, {"app.py": codecs.BOM_UTF8 + FLASK.replace("\n", "\r\n").encode()}).kind


def test_a_broken_manifest_is_named_with_the_place(workspace):
    with pytest.raises(Unreadable, match=r"package\.json cannot be read.*line \d"):
        proposal(workspace, {"package.json": '{"name": "shop",\n}'})


def test_only_ignored_folders_that_the_code_names_are_made(workspace):
    settings = """
        QUEUE = os.path.join(BASE_DIR, "data", "tasks.sqlite3")
        MEDIA_ROOT = BASE_DIR / "media"
        KEY_FILE = BASE_DIR / "secret"
        TEMPLATES = BASE_DIR / "templates/shop"
        OTHER = BASE_DIR / "not-ignored" / "a"
        SCRIPTS = BASE_DIR / "node_modules" / "htmx"
    """
    files = {"shop/settings.py": settings, "media/a.png": "", "secret": "", "cache/a": "", "templates/shop/a.html": ""}
    ignore = {".gitignore": "data/\nmedia\nsecret\ncache\nnode_modules"}
    assert proposal(workspace, MANAGE | files | ignore).settings["build"] == "mkdir -p data media"


def test_a_node_server_gets_its_folders_before_its_build(workspace):
    files = {
        "api/package.json": manifest(scripts={"start": "node s.js", "build": "tsc"}),
        "api/s.js": "open(path.join(__dirname, 'uploads/index.json'))",
        ".gitignore": "uploads",
    }
    assert proposal(workspace, files).settings["build"] == ["mkdir -p api/uploads", "cd api && npm run build"]


def test_a_python_app_is_offered_the_build_of_its_scripts(workspace):
    package = manifest(scripts={"build": "rollup -c"}, dependencies={"rollup": "*"})
    (offer,) = proposal(workspace, {"app.py": FLASK, "package.json": package}).advice
    assert yaml.safe_load(offer.partition("\n")[2]) == {"link": ["node_modules"], "build": "npm run build"}
