"""The least that a Textual app can do: show one line, and change it on each key."""

from textual.app import App
from textual.widgets import Static


class Empty(App):
    presses = 0

    def compose(self):
        yield Static("ready")

    def on_key(self):
        self.presses += 1
        self.query_one(Static).update(f"pressed {self.presses}", layout=False)


Empty().run()
