"""The command palette, which offers every key by its description."""

from functools import partial

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from tritontui.ui.keys import KEYS, SCOPES, Key
from tritontui.ui.screens.main import MainScreen


class KeyCommands(Provider):
    def _keys(self) -> list[Key]:
        return [key for key in KEYS if key.scope != "page"]

    async def _run(self, key: Key) -> None:
        if isinstance(screen := self.screen, MainScreen):
            await screen.focus_scope(key.scope).run_action(key.action)
            screen.refresh_bars()

    def _display(self, key: Key, description: Content) -> Content:
        return Content.assemble(
            description, (f"   {'  '.join(key.labels)}", "bold"), (f"   {SCOPES[key.scope]}", "dim")
        )

    async def discover(self) -> Hits:
        for key in self._keys():
            yield DiscoveryHit(
                self._display(key, Content(key.description)), partial(self._run, key), key.description
            )

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for key in self._keys():
            if score := matcher.match(key.description):
                display = self._display(key, matcher.highlight(key.description))
                yield Hit(score, display, partial(self._run, key), key.description)
