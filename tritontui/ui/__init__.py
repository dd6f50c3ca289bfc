"""The Textual app. It draws results from the layers below and works nothing out itself."""
