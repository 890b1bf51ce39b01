# Public commits, chosen before any was run. The search was built on the `tuned` groups, and first measured on the `fresh` ones.
#
# Each regression is followed by its correction, one of whose tests passes before the patch and fails with it. The fresh ones
# were taken from each project in turn, newest first and at most three: the correction has at most 60 lines of source, and
# `git blame` leads from those to a patch of at most 200.
# The `stood` groups have the newest small fixes with a test, from each project in turn, whose lines were still there six months
# later.
#
# The tests of the tuned groups need: pytest 8, beautifulsoup4, future, mock, msgpack, natsort, pytest-cov, pytest-lazy-fixtures,
# python-dateutil, pytz, PyYAML, ruamel.yaml, setuptools, simplejson, six, tokenize-rt, toml, tomli-w, typing_extensions, tzlocal and
# wcwidth, and the metadata of marshmallow and prettytable.
# Those of the fresh groups need an environment of their own: pytest 8, attrs, boltons, click, dj-database-url, dj-email-url,
# django-cache-url, face, hypothesis, jsonpointer, lxml, marshmallow 3, marshmallow-enum, mock, more-itertools, nose,
# orderedmultidict, parameterized, ply, pyflakes, pytest-cov, python-dotenv, PyYAML, setuptools 79, sh, six, typeguard and
# typing-inspect.
fresh_regressions:
  - rr-/docstring_parser ba7c874c c1bf4bde
  - Alir3z4/html2text d127b772 b053a5ab
  - PyCQA/pycodestyle 8f3aebdd a3f7585d
  - derek73/python-nameparser 2a3edaef 9101de03
  - alecthomas/voluptuous 41bc53df ca4006a6
  - martinblech/xmltodict c986d2d3 25b61a41
  - PyCQA/autoflake 16c9af71 dcc9b86f
  - mahmoud/glom 9caccac9 0d6a45b8
  - martinblech/xmltodict c9f11436 13068aa9
  - dgilland/pydash 533122c8 c326057b
  - miyuchina/mistletoe 04b0c0e7 c7ecfa23
  - dgilland/pydash 3d963d2a 348b87f4
  - lidatong/dataclasses-json 73de65c7 ac20ad9c
  - kayak/pypika 7abcfb76 4c177e81
  - miyuchina/mistletoe ff5d4173 e437a0ec
  - kayak/pypika a149631a e04a079a
  - theskumar/python-dotenv 23509f2f c68e78fe
  - sloria/environs d4293175 9bc130a1
  - miyuchina/mistletoe e9cfc39c 54308508
  - kayak/pypika 65bd759d c542666a
fresh_stood:
  - PyCQA/autoflake 92a02611
  - lidatong/dataclasses-json c26c3b9e
  - rr-/docstring_parser fbe53367
  - sloria/environs 9bc130a1
  - gruns/furl c2a8f200
  - Alir3z4/html2text b053a5ab
  - h2non/jsonpath-ng 533d9e90
  - miyuchina/mistletoe aa3bcaf8
  - PyCQA/pycodestyle a3f7585d
  - dgilland/pydash b89fdb6a
  - kayak/pypika 822140eb
  - theskumar/python-dotenv 8411987b
  - stefankoegl/python-json-patch c9bfb917
  - derek73/python-nameparser 0033f390
  - alecthomas/voluptuous 4a9c8f8e
  - martinblech/xmltodict 61047021
  - mahmoud/glom 25e4e6a1
  - jaraco/inflect b40331b0
  - pytoolz/toolz a69f8a5c
  - PyCQA/autoflake dcc9b86f
tuned_regressions:
  - marshmallow-code/marshmallow d104a5c3 8e4e746f
  - marshmallow-code/marshmallow 179d16a8 2e423d31
  - marshmallow-code/marshmallow 78393d80 2e0a4fcc
  - marshmallow-code/marshmallow 519aa8de 8f493e66
  - keleshev/schema a2873bc 84e09df
  - keleshev/schema a9d0e73 2a756c7
  - PyCQA/pyflakes 47a1641 65fdfad
  - PyCQA/pyflakes 5fc37cb 3de8e61
  - PyCQA/pyflakes 91c9989 2c29431
  - PyCQA/pyflakes 4a2407d e19886e
  - PyCQA/pyflakes b1f8362 87051d2
  - msiemens/tinydb 52c04e1 1cc77cb
  - msiemens/tinydb 7c1525f 6a84ca9
  - asottile/pyupgrade b1724dd 80a63c0
  - asottile/pyupgrade bb2bebf ecebabd
  - asottile/pyupgrade 7dc1263 2cec1da
  - asottile/pyupgrade 202e49e f7162be
  - asottile/pyupgrade 1c1f8f5 bee5384
  - asottile/add-trailing-comma f830144 fe94077
  - cdgriffith/Box 91cc956 b071107
tuned_stood:
  - marshmallow-code/marshmallow 8f493e66
  - keleshev/schema 481f2ee0
  - PyCQA/pyflakes e19886e5
  - msiemens/tinydb 781fb6ca
  - asottile/pyupgrade 98a37188
  - asottile/add-trailing-comma 47056bcf
  - lepture/mistune f4237046
  - matthewwithanm/python-markdownify f33ccd7c
  - scrapy/w3lib 81b8b34d
  - pallets-eco/croniter b4097ee4
  - r1chardj0n3s/parse 19689cf5
  - prettytable/prettytable a18f480b
  - konradhalas/dacite 45c2993c
  - marshmallow-code/marshmallow 10afde11
  - PyCQA/pyflakes e0d7a6be
  - msiemens/tinydb 1fa99fb3
  - asottile/pyupgrade 832a3a04
  - pallets-eco/croniter ee699927
  - prettytable/prettytable e6181684
  - konradhalas/dacite 667dfbae
# Results with deep, cyclic objects. A search that describes them naively never ends.
deep:
  - python-poetry/tomlkit 53219e93
  - python-poetry/tomlkit df4afc67
  - python-poetry/tomlkit 4cf82070

# `built` has the files that installing would write or that an old commit needs, and `options` what pytest needs.
set_up:
  pyflakes:  # its commits of 2018 predate Python 3.8's syntax tree
    built: {conftest.py: "from pyflakes.checker import Checker as C\nC.CONSTANT = getattr(C, 'CONSTANT', C.ignore)\n"}
  prettytable: {built: {src/prettytable/_version.py: "__version__ = '0'\n"}}
  tomlkit:  # these tests need submodules, and a later conftest.py lists one's folders
    options: --ignore=tests/test_toml_tests.py --ignore=tests/test_toml_spec_tests.py
    built: {conftest.py: "import os\nfor n in 'valid', 'invalid':\n    os.makedirs(f'tests/toml-test/tests/{n}', exist_ok=True)\n"}
  python-nameparser: {options: -o python_files=tests.py}
  python-json-patch: {options: -o python_files=tests.py}
  voluptuous: {options: -o python_files=tests.py}
  pydash: {options: --ignore=docs --ignore=scripts --ignore=tasks.py --ignore=setup.py}
  dataclasses-json: {options: --ignore=tests/test_annotations.py}  # it runs mypy
  inflect:  # pytest no longer runs tests that yield
    options: --ignore=tests/test_inflections.py --ignore=tests/test_numwords.py --ignore=tests/test_pl_si.py
