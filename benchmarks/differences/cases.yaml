# Public commits of these libraries. Their tests need: pytest, pytest-cov, decorator, freezegun and wcwidth.
# `built` has the ignored files that installing would write, and `options` what the library's own CI passes to pytest.
libraries:
  humanize:
    commit: "c3a124c"
    source: src/humanize
    built: {src/humanize/_version.py: "__version__ = '0'\n"}
  boltons: {commit: "967864f", source: boltons, options: --doctest-modules --ignore=misc --ignore=docs}
  python-semver: {commit: "d8813b6", source: src/semver}
  validators: {commit: "9bc7e82", source: src/validators}
  sqlparse: {commit: "60cdc64", source: sqlparse}
  python-tabulate: {commit: "268615a", source: tabulate}

# Refactors are taken from these too.
more_refactors: [more-itertools, click, jinja]

# Drawn slips that change no behaviour. Model-labelled from the source, before any was compared.
equivalent:
  humanize/src/humanize/time.py:287:7: a date is never false
  humanize/src/humanize/number.py:174:7: no locale has a comma for thousands and no point for decimals
  humanize/src/humanize/number.py:551:7: at that exponent the value is below 10
  humanize/src/humanize/time.py:329:11: both branches give the local date
  humanize/src/humanize/time.py:540:7: a date is never false
  humanize/src/humanize/number.py:61:29: an infinity is not 0
  humanize/src/humanize/time.py:360:11: both branches give the local date
  humanize/src/humanize/time.py:442:15: that unit is suppressed
  boltons/boltons/cacheutils.py:729:20: 0 has returned already
  boltons/boltons/socketutils.py:233:15: it stores an empty buffer in place of an empty one
  boltons/boltons/funcutils.py:440:7: a function is never false
  boltons/boltons/ecoutils.py:407:11: a match is never false
  boltons/boltons/tbutils.py:187:11: an empty dict gives None too
  python-semver/src/semver/_deprecated.py:39:7: a function is never false
  python-semver/src/semver/version.py:604:13: the same ValueError follows, in other words
  sqlparse/sqlparse/sql.py:358:11: a token is never false
  sqlparse/sqlparse/engine/grouping.py:337:11: a token is never false
  sqlparse/sqlparse/engine/grouping.py:355:11: a token is never false
  sqlparse/sqlparse/lexer.py:52:15: a lexer is never false
  sqlparse/sqlparse/filters/others.py:60:16: a token is never false
  sqlparse/sqlparse/utils.py:89:7: a token is never false
  validators/src/validators/hostname.py:42:29: there is one colon
  validators/src/validators/domain.py:26:22: no line of that file starts with a space
  validators/src/validators/cron.py:63:49: split() drops the spaces
  validators/src/validators/url.py:152:11: runs only before Python 3.9.2
  validators/src/validators/finance.py:133:13: a vowel has returned already
  validators/src/validators/i18n/fr.py:105:7: the group has two digits or is None
  validators/src/validators/domain.py:32:11: the cache is never empty
  python-tabulate/tabulate/__init__.py:1239:56: both are empty
  python-tabulate/tabulate/__init__.py:283:15: the line starts with a bracket
  python-tabulate/tabulate/__init__.py:335:49: only emptiness is tested
  python-tabulate/tabulate/__init__.py:1661:23: only emptiness is tested
  python-tabulate/tabulate/__init__.py:1349:15: there is then nothing to replace
  python-tabulate/tabulate/__init__.py:225:35: the text starts with a tag

# Patches of projects that the search was not tuned on, chosen before any was run. Their tests need: pytest 8, beautifulsoup4,
# mock, msgpack, pytest-lazy-fixtures, python-dateutil, pytz, PyYAML, ruamel.yaml, setuptools, simplejson, six, tokenize-rt, toml,
# tomli-w, typing_extensions, tzlocal and wcwidth, and the versions of marshmallow and prettytable.
# Each regression is followed by its correction, one of whose tests passes before the patch and fails with it.
regressions:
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
# The newest small fixes with a test, from each project in turn, whose lines were still there six months later.
stood:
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
set_up:
  prettytable: {built: {src/prettytable/_version.py: "__version__ = '0'\n"}}
