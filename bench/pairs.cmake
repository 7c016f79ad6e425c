target_compile_options(bench_pairs PRIVATE -fsized-deallocation) # off by default in older clang
