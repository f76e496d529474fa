package replay

import (
	"regexp"
	"strings"
	"sync"
)

// variant is a kind of text that a program prints differently on each run.
type variant struct {
	pattern *regexp.Regexp
	mask    string // a template for [regexp.Regexp.Expand]
}

func variantOf(mask string, patterns ...string) variant {
	return variant{regexp.MustCompile(strings.Join(patterns, "|")), mask}
}

// variants are masked in this order.
var variants = sync.OnceValue(func() []variant {
	return []variant{
		variantOf("<time>",
			`\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d([.,]\d+)?)?(Z| ?[+-]\d\d:?\d\d)?`,
			`\d{4}-\d\d-\d\d[T_-]\d\d[_-]\d\d[_-]\d\d([_.-]\d+Z)?`, // as file names have it
			`\b20\d{6}[T_-]\d{6}\b`,
			`\b((Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) `+
				`+\d\d? +(\d\d:\d\d(:\d\d( [A-Z]{3,4})?( \d{4})?)?|\d{4}\b)`,
			`\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun), \d\d? [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d`,
			`\b(\d{4}/\d\d/\d\d |\d\d/[A-Z][a-z]{2}/\d{4}[ :])\d\d:\d\d:\d\d(\.\d+)?`,
			`\b\d+ (second|minute|hour|day|week|month|year)s? ago\b`,
			`\b\d\d?:\d\d:\d\d([.,]\d+)?\b`,
			`\b(\d+h ?)?(\d+m ?)?\d+([.,]\d+)? ?(ns|µs|us|ms|s|secs?|seconds?|milliseconds?)\b`,
			`\bduration_ms:? [\d.]+`,
			`\(cached\)`,
		),
		// A constant of 32 or 64 bits has fewer digits than an address, or more.
		variantOf("<address>", `\b0x(0000[0-9a-fA-F]{12}|[0-9a-f]{9,12})\b`),
		// The numbers that a system gives to processes, threads, files and ports.
		variantOf("$1$2$3$4$5<number>",
			`(\bgoroutine |\(node:|\bThreadId\(|\bthread '[^'\n]*' \(|\bInode: |\bpytest-of-[^/\s]+/pytest-|/go-build)\d+ *`,
			`(?i:\b(p?pid[ :=]+|process \[?))\d+`,
			`(?m:^(==))\d+==`,
			`(/Test\w*?)\d{6,}\b`,
			`((?:127\.0\.0\.1|localhost|\[::1?\]):)(?:3[2-9]|[45]\d|6[0-5])\d{3}\b`,
		),
		variantOf("/<temporary>", `/tmp(\.[A-Za-z0-9]{10}|[a-z0-9_]{8})\b`, `/\.tmp[A-Za-z0-9]{6}\b`),
		// What `ls -l` prints that depends on a folder's past, and not on its files.
		variantOf("$1$2 ", `(?m)^total [\d.,]+[KMG]?$|^d[-rwxsStT]{9}\S? .*<time> \.\.$|^(d[-rwxsStT]{9})\S? `+
			`.* <time>|^([-l][-rwxsStT]{9})\S? +\d+ +\S+ +\S+ +`),
	}
})

func maskVarying(output string) string {
	for _, v := range variants() {
		output = v.pattern.ReplaceAllString(output, v.mask)
	}
	return output
}

var otherTrees = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^\+ (\S+)(?:( +[0-9a-f]{7,} )\(/[^)\n]*\) )?`)
})

// withoutOtherTrees drops the marks that `git branch` puts on the branches of other
// working trees, which a copy does not have.
func withoutOtherTrees(output string) string { return otherTrees().ReplaceAllString(output, "  $1$2") }

// ids matches those of git's objects, whole or short.
var ids = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b[0-9a-f]{7,64}\b`) })

// otherIDs maps each id in now to the one in its place in recorded, where that is another.
func otherIDs(recorded, now string) map[string]string {
	was, is, others := ids().FindAllString(recorded, -1), ids().FindAllString(now, -1), map[string]string{}
	for i := range min(len(was), len(is)) {
		if was[i] != is[i] && others[is[i]] == "" {
			others[is[i]] = was[i]
		}
	}
	return others
}

func withIDs(output string, replacements map[string]string) string {
	return ids().ReplaceAllStringFunc(output, func(id string) string {
		if other, known := replacements[id]; known {
			return other
		}
		return id
	})
}
