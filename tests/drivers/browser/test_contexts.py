"""A browser context that is used again holds nothing of the contract before."""

SERVER = """
    from flask import Flask, Response
    app = Flask(__name__, static_url_path="")
    app.config["SEND_FILE_MAX_AGE_DEFAULT"] = 3600
    app.get("/hello")(lambda: Response("", headers={"Set-Cookie": "server=1; HttpOnly"}))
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
      const reply = await fetch("/hello");
      document.body.append(JSON.stringify([...met, ...stores, reply.status]));
    });
"""


def test_each_contract_meets_an_empty_browser_and_loads_its_own_files(workspace):
    settings = "app: {start: 'python -m flask --app server run --port ${{ port }}'}\nnetwork: local\n"
    workspace.write({"server.py": SERVER, "contracts/agentproof.yaml": settings, "static/app.js": SCRIPT})
    workspace.write({"static/index.html": "<body><script src=app.js></script>"})
    opens = 'when: {{goto: /index.html}}\nthen: {{element: body, text: \'[0,0,"","",2,[],[],{}]\'}}\n'
    workspace.require("a", "given: {routes: {/hello: {status: 202}}}\n" + opens.format(202))
    for name in "bcd":
        workspace.require(name, opens.format(200))
    run = workspace.commit().check("--serial")
    assert set(run.verdicts.values()) == {"held"}, run.text
    for contract in run.report["contracts"]:
        assert "static/app.js" in {each["source"] for each in contract["after"]["loaded"]}
