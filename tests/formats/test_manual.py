"""The man page against --help."""

import re

from fixtures import DOCS, FormatsTest, needs


class Manual(FormatsTest):
    def test_it_has_every_command_and_option(self):
        manual = (DOCS / "nmt.1").read_text().replace("\\-", "-")
        commands = re.findall(r"^  (?!nmt)(\w+)  ", self.nmt("--help").stdout, re.MULTILINE)
        self.assertIn("report", commands)
        for command in commands:
            self.assertRegex(manual, rf"\n.SS nmt {command}\b")
            for option in re.findall(r"^.{6}(--[a-z-]+)", self.nmt(command, "--help").stdout, re.M):
                self.assertTrue(option in manual, f"{command} {option}")

    @needs("mandoc")
    def test_it_is_well_formed(self):
        self.call("mandoc", "-Tlint", "-Wwarning", DOCS / "nmt.1")
