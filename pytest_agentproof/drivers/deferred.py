"""The built-in actions, imported when a contract first needs one. Many projects have only ordinary tests."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from pytest_agentproof.contract.shapes import ActionShape, Vocabulary


class BuiltInActions(Mapping[str, type[ActionShape]]):
    @cached_property
    def _actions(self) -> Vocabulary:
        from pytest_agentproof.drivers.vocabulary import vocabulary

        return vocabulary()

    def __getitem__(self, key: str) -> type[ActionShape]:
        return self._actions[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._actions)

    def __len__(self) -> int:
        return len(self._actions)
