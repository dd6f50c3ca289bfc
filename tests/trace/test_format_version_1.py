"""A stored recording must open, whole, in every later release. Never regenerate this fixture."""

import json

from tests.samples import FIXTURES

STORED = FIXTURES / "recorded_v1.ndjson.gz"


def test_a_version_1_recording_from_an_h200(cli):
    def shown(query):
        return json.loads(cli("show", STORED, "-k", query, "--json")[1])

    listed = json.loads(cli("ls", STORED, "--json")[1])
    assert listed["skipped"] == []
    assert [kernel["status"] for kernel in listed["kernels"] if kernel["name"] == "matmul"] == [
        "ok",
        "failed",
    ]
    assert shown("softmax")["stages"] == ["source", "ttir", "ttgir", "llir", "ptx", "sass"]
    assert (shown("softmax")["device"]["name"], shown("does_not_compile")["error"]["line"]) == (
        "NVIDIA H200",
        276,
    )
    assert shown("50a35c")["error"]["required"] == 5 * (128 * 128 + 128 * 256) * 2
    assert shown("d45051")["unwritten_launches"]["benchmark"] > 0
    assert shown("transpose")["launch_groups"][0]["arguments"]["strides"]["items"][0]["value"] == 256
