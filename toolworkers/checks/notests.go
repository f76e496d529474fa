package checks

import (
	"regexp"
	"slices"
	"sync"
)

// runnerPatterns match a test runner's output when it ran no tests, and when it ran some.
// Many print both in one run, about different packages.
type runnerPatterns struct {
	runner     string
	none, some *regexp.Regexp
}

// never is a pattern that matches nothing.
const never = `\z.`

var allRunnerPatterns = sync.OnceValue(func() (reports []runnerPatterns) {
	for _, row := range [][3]string{
		{"go test", `\?\s+\S+\s+\[no test files\]|ok\s.*\[no tests to run\]|go: warning: ".*" matched no packages`,
			`ok\s+\S+\s+(\(cached\)|[\d.]+s)[^\[\n]*$|--- PASS`},
		{"go test", `--- SKIP`, `\s*--- PASS`},
		{"make", `make: .(test|check)' is up to date`, never},
		{"pytest", `s+ +\[100%\]`, `[.sxX]*[.xX][.sxX]* +\[ *\d+%\]`},
		{"cargo test", `test result: ok\. 0 passed`, `test result: ok\. [1-9]`},
		{"pytest", `[= ]*(no tests ran|(\d+ (skipped|deselected|warnings?),? )*\d+ (skipped|deselected)(, \d+ warnings?)?|` +
			`(no|\d+(/\d+)?) tests? collected.*) in [\d.]+s`, `.*\b\d+ x?passed.* in [\d.]+s`},
		{"Jest", `No tests found|Tests:\s+(\d+ (skipped|todo), )*\d+ total`, `Tests:.*\d+ passed`},
		{"Vitest", `No test files found|\s*Tests\s+(no tests|\d+ (skipped|todo)( \| \d+ todo)? \()`, `\s*Tests\s+.*\d+ passed`},
		{"Mocha", `\s*0 passing\b`, `\s*[1-9]\d* passing\b`},
		{"the test runner", `[#ℹ] pass\s+0$|1\.\.0\b| 0 pass$|ok \| 0 passed`,
			`[#ℹ] pass\s+[1-9]|ok \d+( [^#]*)?$| [1-9]\d* pass$|ok \| [1-9]`},
		{"Maven", `(\[\w+\] )?(No tests to run\.|Tests are skipped\.|Tests run: 0,)`, `(\[\w+\] )?Tests run: [1-9]`},
		{"Gradle", `> Task \S*:test (NO-SOURCE|SKIPPED)`, `> Task \S*:test( UP-TO-DATE| FROM-CACHE)?$`},
		{"CTest", `No tests were found!!!`, `\d+% tests passed`},
		{"GoogleTest", `\[  PASSED  \] 0 tests`, `\[  PASSED  \] [1-9]`},
		{"RSpec", `0 (examples|runs), `, `[1-9]\d* (examples?|runs?), `},
		{"PHPUnit", `No tests executed!`, `OK \([1-9]`},
		{"dotnet test", `No test (is available|matches the given)`, `Passed! +- `},
		{"mix test", `There are no tests to run|0 tests, 0 failures`, `[1-9]\d* (doc)?tests?, `},
	} {
		reports = append(reports, runnerPatterns{row[0], atLineStart(row[1]), atLineStart(row[2])})
	}
	return reports
})

func atLineStart(pattern string) *regexp.Regexp {
	return regexp.MustCompile(`(?m)^(?:` + pattern + `)`)
}

// ranNoTests names a test runner whose output shows that it ran no test at all.
func ranNoTests(output string) (runner string) {
	for _, report := range allRunnerPatterns() {
		if report.none.MatchString(output) && !report.some.MatchString(output) {
			return report.runner
		}
	}
	runs := unittestRuns().FindAllStringSubmatch(output, -1)
	if runs != nil && !slices.ContainsFunc(runs, func(run []string) bool { return run[1] != "0" && run[1] != run[2] }) {
		return "unittest"
	}
	return ""
}

// unittestRuns finds how many tests each run had, and how many of them it skipped.
var unittestRuns = sync.OnceValue(func() *regexp.Regexp {
	return atLineStart(`Ran (\d+) tests? in .*(?:\s+OK \(skipped=(\d+)\))?`)
})
