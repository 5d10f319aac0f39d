"""The suites by name. They are listed apart from their code, so that ``--help`` loads none.

Suite ``a-b`` is the ``SUITE`` of the module ``hamembed.suites.experiments._a_b``.
"""

SUITES: dict[str, str] = {
    "transfer": "models trained on one seed's images, tested on every other seed's",
}
