"""Reports restore the frames that tail calls removed, and no others."""


from scratch import run
from tracked import Case, stacks

FROM_MAIN = {
    101: ["wrap"],
    102: ["wrap_twice", "wrap"],
    103: ["relay", "worker"],
    104: ["either", "worker"],  # the code does not tell which jump it took
    105: ["sometimes"],
    107: ["far_wrap"],
    218: ["with_cold_part", "complain"],
    216: [],  # one through a pointer, and one direct
}


class TailCalls(Case):
    def frames_below_main(self, program):
        rows = stacks(self.record(program))
        return {value: names[names.index("main") + 1:] for names, value in rows if "main" in names}

    def test_each_way_to_call(self):
        ways = {
            "lazy": ["-Wl,-z,lazy"],
            "no-plt": ["-fno-plt"],
            "ibt": ["-fcf-protection", "-Wl,-z,ibtplt"],
            "no-debug-info": ["-g0"],
        }
        for way, options in ways.items():
            for variant, far in (1, ["far_relay"]), (2, ["far_relay", "far_worker"]):
                with self.subTest(way=way, variant=variant):
                    name = f"{way}-{variant}"
                    library = self.library(f"{name}.so", "tail_calls.c", f"-DLIBRARY={variant}",
                                           *options)
                    program = self.compile(name, "tail_calls.c", library, *options)
                    self.assertEqual(self.frames_below_main(program), {**FROM_MAIN, 108: far})

    def test_a_stripped_program_shows_the_frame_by_its_offset(self):
        library = self.library("plain.so", "tail_calls.c", "-DLIBRARY=1")
        program = self.compile("stripped", "tail_calls.c", library, "-no-pie")
        wrap = next(line.split() for line in run("nm", "-S", program).splitlines()
                    if line.endswith(" wrap"))
        run("strip", program)
        innermost = {value: names[-1] for names, value in stacks(self.record(program))}
        self.assertEqual(innermost[101], f"stripped+{int(wrap[0], 16) + int(wrap[1], 16):#x}")
