import shutil
from pathlib import Path

import pytest

from tests.runners.direct import statuses, whole_run

PLUGINS = {"resources": "3.3.1", "compiler": "3.13.0", "surefire": "3.2.5"}
NEEDED = [f"org/apache/maven/plugins/maven-{name}-plugin/{version}" for name, version in PLUGINS.items()]
NEEDED += ["org/apache/maven/surefire/surefire-junit-platform/3.2.5", "org/junit/jupiter/junit-jupiter/5.10.2"]
pytestmark = pytest.mark.skipif(
    not shutil.which("mvn") or not all((Path.home() / ".m2/repository" / each).is_dir() for each in NEEDED),
    reason="needs Maven, with these plugins downloaded",
)
PLUGIN = "<plugin><artifactId>maven-{}-plugin</artifactId><version>{}</version></plugin>"
PARENT = "<groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>"
POM = f"""<project><modelVersion>4.0.0</modelVersion>{PARENT}<packaging>pom</packaging>
<modules><module>cart</module><module>fees</module></modules>
<properties><maven.compiler.release>11</maven.compiler.release></properties>
<dependencies><dependency>
<groupId>org.junit.jupiter</groupId><artifactId>junit-jupiter</artifactId><version>5.10.2</version>
</dependency></dependencies><build><plugins>
{"".join(map(PLUGIN.format, PLUGINS, PLUGINS.values()))}
</plugins></build></project>"""


def module(name):
    pom = (
        f"<project><modelVersion>4.0.0</modelVersion><parent>{PARENT}</parent><artifactId>{name}</artifactId></project>"
    )
    test = f"""class {name}Test {{ @org.junit.jupiter.api.Test void {name}() {{
        throw new AssertionError("wrong");
    }} }}"""
    return {f"{name}/pom.xml": pom, f"{name}/src/test/java/{name}Test.java": test}


def test_a_red_module_hides_no_later_one(workspace, monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")  # Java starts much sooner
    run = whole_run(
        workspace.write({"pom.xml": POM, ".mvn/maven.config": "--offline"} | module("cart") | module("fees")).commit()
    )
    assert statuses(run) == {"cart": "failed", "fees": "failed", "mvn -B test": "passed"}, run.broken
    fees = run.attempts["feesTest::fees"]
    assert (fees.test.file, fees.where) == ("fees/src/test/java/feesTest.java", 'throw new AssertionError("wrong");')
