import yaml

from pytest_agentproof.contract.settings import SuiteSpec
from pytest_agentproof.runners import unjudged
from tests.proof.tests.support import patch_of

TESTS = {
    "api/spec/cart_spec.rb": "RSpec.describe Cart do\nend\n",
    "app/core/src/test/java/Carts.java": "class Carts { @Test void total() {} }\n",
    "native/cart_test.cc": "TEST(Cart, Total) {}\n",
    "Shop.Tests/UnitTest1.cs": "[Fact] public void Total() {}\n",
    "tests/CartTest.php": "<?php class CartTest { function testTotal() {} }\n",
}
NO_TESTS = {
    "test_connection.py": "print('a script')\n",
    "src/lib.rs": "// #[test] is not used here\n",
    "vendor/other/cart_test.go": "func TestTotal(t *testing.T) {}\n",
    "examples/shop/cart.test.js": "it('adds', () => {})\n",
}
MANIFESTS = ["api/Gemfile", "app/gradlew", "app/core/pom.xml", "native/CMakeLists.txt", "Shop.sln", "phpunit.xml.dist"]


def test_tests_in_any_language_are_found_and_get_valid_settings(workspace):
    patch = patch_of(workspace.commit().write(TESTS | NO_TESTS | dict.fromkeys(MANIFESTS, "")))
    assert list(unjudged.files_of_tests(patch)) == sorted(TESTS)
    suites = [SuiteSpec.model_validate(each) for each in yaml.safe_load(unjudged.suites_lines(patch))["suites"]]
    assert [(suite.cwd, suite.run.split()[0]) for suite in suites] == [
        ("app", "./gradlew"),
        ("api", "bundle"),
        (".", "vendor/bin/phpunit"),
        (".", "dotnet"),
        ("native", "cmake"),
    ]


def test_tests_with_no_known_manifest_get_a_line_to_fill_in(workspace):
    patch = patch_of(workspace.commit().write({"cart.bats": '@test "total" { true; }\n'}))
    assert "runner: command, run: YOUR TEST COMMAND" in unjudged.suites_lines(patch)
