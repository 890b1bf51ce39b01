"""A browser context that is used again holds nothing of the contract before."""

SERVER = """
    from flask import Flask, request
    app = Flask(__name__, static_url_path="")
    app.get("/hello")(lambda: (request.headers["who"], {"Cache-Control": "max-age=3600"}))
"""
SCRIPT = """
    const met = [localStorage.length, sessionStorage.length, document.cookie, name, history.length];
    localStorage.a = sessionStorage.a = name = 1;
    document.cookie = "a=1";
    history.pushState(null, "", "#later");
    onpagehide = () => { localStorage.b = 1 };
    Promise.all([indexedDB.databases(), caches.keys()]).then(async (stores) => {
      await new Promise((done) => { indexedDB.open("a").onsuccess = done });
      await caches.open("a");
      const reply = await fetch("/hello", {headers: {who: location.search.slice(1)}});
      document.body.append(JSON.stringify([...met, ...stores, await reply.text()]));
    });
"""


def test_each_contract_meets_an_empty_browser(workspace):
    settings = "app: {start: 'python -m flask --app server run --port ${{ port }}'}\n"
    workspace.write({"server.py": SERVER, "contracts/agentproof.yaml": settings, "static/app.js": SCRIPT})
    workspace.write({"static/index.html": "<body><script src=app.js></script>"})
    for name, given in (("a", "given: {routes: {/hello: {body: a}}}"), ("b", ""), ("c", "")):
        then = f'''{{element: body, text: '[0,0,"","",2,[],[],"{name}"]'}}'''
        workspace.require(name, f"{given}\nwhen: {{goto: '/index.html?{name}'}}\nthen: {then}\n")
    run = workspace.commit().check("--serial")
    assert run.verdicts == dict.fromkeys("abc", "held"), run.text
