package checks

import "testing"

func TestARunWithNoTests(t *testing.T) {
	for output, want := range map[string]string{
		"?   \texample.com/a\t[no test files]\n":                                     "go test",
		"ok  \texample.com/a\t0.002s [no tests to run]\n":                            "go test",
		"?   \ta\t[no test files]\nok  \ta/b\t(cached)\n":                            "",
		"?   \ta\t[no test files]\nok  \ta/b\t0.1s\tcoverage: 5.0% of statements\n":  "",
		"test result: ok. 0 passed; 0 failed; 2 ignored\n":                           "cargo test",
		"test result: ok. 3 passed; 0 failed\ntest result: ok. 0 passed; 0 failed\n": "",
		"\nno tests ran in 0.00s\n":                                                  "pytest",
		"ss\n2 skipped in 0.01s\n":                                                   "pytest",
		"===== 2 skipped, 1 deselected, 1 warning in 0.01s =====\n":                  "pytest",
		"3 tests collected in 0.01s\n":                                               "pytest",
		"1 passed, 2 skipped in 0.01s\n":                                             "",
		"\nRan 0 tests in 0.000s\n\nOK\n":                                            "unittest",
		"Ran 2 tests in 0.0s\n\nOK (skipped=2)\n":                                    "unittest",
		"Ran 2 tests in 0.0s\n\nOK (skipped=1)\n":                                    "",
		"ss     [100%]\n":                                                            "pytest",
		"..s [ 50%]\nsss     [100%]\n":                                               "",
		"--- SKIP: TestA (0.00s)\nPASS\nok  \ta\t0.1s\n":                             "go test",
		"make: 'test' is up to date.\n":                                              "make",
		"Ran 10 tests in 0.000s\n":                                                   "",
		"No tests found, exiting with code 0\n":                                      "Jest",
		"Tests:       2 skipped, 2 total\n":                                          "Jest",
		"Tests:       1 skipped, 1 passed, 2 total\n":                                "",
		"No test files found, exiting with code 0\n":                                 "Vitest",
		"\n  0 passing (1ms)\n":                                                      "Mocha",
		"\n  10 passing (1ms)\n":                                                     "",
		"1..0\n# tests 0\n# pass 0\n":                                                "the test runner",
		"ℹ tests 1\nℹ pass 0\nℹ skipped 1\n":                                         "the test runner",
		"ok 1 - adds\n1..1\n# tests 1\n# pass 1\n":                                   "",
		"[INFO] No tests to run.\n":                                                  "Maven",
		"[INFO] No tests to run.\n[INFO] Tests run: 4, Failures: 0\n":                "",
		"No tests were found!!!\n":                                                   "CTest",
		"5 passed in 0.1s\n  0 passing (0ms)\n":                                      "Mocha",
		"$ grep 'no tests ran in 1s' log\n":                                          "",
		"":                                                                           "",
	} {
		if got := ranNoTests(output); got != want {
			t.Errorf("%q: got %q, want %q", output, got, want)
		}
	}
}
