# Public commits, chosen before any was run. Their tests need: pytest 8, beautifulsoup4, mock, msgpack, pytest-cov,
# pytest-lazy-fixtures, python-dateutil, pytz, PyYAML, ruamel.yaml, setuptools, simplejson, six, tokenize-rt, toml, tomli-w,
# typing_extensions, tzlocal and wcwidth, and the metadata of marshmallow and prettytable.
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
  tomlkit: {options: --ignore=tests/test_toml_tests.py --ignore=tests/test_toml_spec_tests.py}  # they need submodules
