package secrets

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

const long, longer = "sk-0123456789", "sk-0123456789abc"

func collect() Set {
	env := map[string]string{"OPENAI_API_KEY": long + "\n", "MINE": longer, "OLLAMA_API_KEY": "ollama"}
	return Collect(func(name string) string { return env[name] }, "MINE")
}

func TestMask(t *testing.T) {
	masked := collect().Mask(longer + " " + long + " ollama")
	if masked != "[masked:MINE] [masked:OPENAI_API_KEY] ollama" || !collect().HasMask(masked) || collect().HasMask("[masked:OTHER]") {
		t.Errorf("got %s", masked)
	}
}

func TestUnfinished(t *testing.T) {
	for text, want := range map[string]int{"a key: sk-01": 5, "a key: " + long: len(long), "no key": 0, "": 0} {
		if got := collect().Unfinished(text); got != want {
			t.Errorf("%q gives %d", text, got)
		}
	}
}

func TestScrub(t *testing.T) {
	got := collect().Scrub([]string{"PATH=/bin", "OLLAMA_API_KEY=ollama", "MINE=" + longer, "HEADER=Bearer " + long})
	if !slices.Equal(got, []string{"PATH=/bin"}) {
		t.Errorf("got %v", got)
	}
}

var environment = []string{
	"GITHUB_TOKEN=ghp_a1B2c3D4e5F6g7H8i9J0", "POSTGRES_PASSWORD=postgres", "PGPASSWORD=administrator", "PIN_SECRET=123456789012",
	"GOOGLE_APPLICATION_CREDENTIALS=/etc/keys/app.json", "AWS_SECRET_ACCESS_KEY=/JalrXUtnFEMIK7MDENGbPxRfiCYz9Qw2Lp0aBcD",
	"DATABASE_URL=postgres://app:app@db/app", "CACHE=redis://:p%40ss-w0rd-long@cache:6379/0", "MIRROR=https://host:8080/a@v1",
	"AMQP=amqp://guest:r4w/p@ss-word99@broker/?a=b@c", "JDBC=jdbc:postgresql://db/x?user=a&password=hunter2",
	`ODD_PASSWORD=a"b\c<d>&e$f-123`, "SIGNING_KEY=-----BEGIN KEY-----\nMIIEvQIBADANBgkq7hk9iG9w0BAQ\n-----END KEY-----",
	"npm_config__authToken=correct-horse-battery", "DEPLOY_KEY=my-own-project", "SHORT_PASS=Tr0ub4dor&3",
	"PWD=/work/my-own-project", "SSH_AUTH_SOCK=/tmp/agent.1", "USE_AUTH=true", "MAX_TOKENS=4096", "GIT_AUTHOR_NAME=Somebody Or Other",
	"TOKEN_URL=https://login.example.com/token", "CACHE_KEY=0a1b2c3d4e5f60718293",
}

var maskings = map[string]string{
	"ghp_a1B2c3D4e5F6g7H8i9J0 correct-horse-battery Tr0ub4dor&3": "[masked:GITHUB_TOKEN] [masked:npm_config__authToken] " +
		"[masked:SHORT_PASS]",
	`{"PGPASSWORD": "administrator", "PIN_SECRET": 123456789012}`: `{"PGPASSWORD": "[masked:PGPASSWORD]", ` +
		`"PIN_SECRET": [masked:PIN_SECRET]}`,
	`declare -x GOOGLE_APPLICATION_CREDENTIALS="/etc/keys/app.json"`: `declare -x GOOGLE_APPLICATION_CREDENTIALS=` +
		`"[masked:GOOGLE_APPLICATION_CREDENTIALS]"`,
	"POSTGRES_PASSWORD=postgres\nimage: postgres": "POSTGRES_PASSWORD=[masked:POSTGRES_PASSWORD]\nimage: postgres",

	"/JalrXUtnFEMIK7MDENGbPxRfiCYz9Qw2Lp0aBcD":                                   "[masked:AWS_SECRET_ACCESS_KEY]",
	"postgres://app:app@db/app":                                                  "postgres://app:[masked:DATABASE_URL]@db/app",
	"p%40ss-w0rd-long p@ss-w0rd-long r4w/p@ss-word99":                            "[masked:CACHE] [masked:CACHE#3] [masked:AMQP]",
	"x?user=a&password=hunter2 hunter2":                                          "x?user=a&password=[masked:JDBC] hunter2",
	`a"b\c<d>&e$f-123 a\"b\\c<d>&e$f-123`:                                        "[masked:ODD_PASSWORD] [masked:ODD_PASSWORD#3]",
	"2│MIIEvQIBADANBgkq7hk9iG9w0BAQ":                                             "2│[masked:SIGNING_KEY#4]",
	"administrator 123456789012 /etc/keys/app.json /work/my-own-project":         "",
	"POSTGRES_PASSWORD=postgresql MY_PGPASSWORD=administrator":                   "",
	"SSH_AUTH_SOCK=/tmp/agent.1 USE_AUTH=true MAX_TOKENS=4096":                   "",
	"Somebody Or Other https://login.example.com/token 0a1b2c3d4e5f60718293":     "",
	"https://host:8080/a@v1 pg://user:password@h pg://u:${DB_PASSWORD_1}@h":      "",
	"pg://u:your-password-here@h ssh://git@example.com pg://u:$DB_PASSWORD_1@h ": "",
}

func TestVariablesAreMaskedAndOrdinaryTextIsNot(t *testing.T) {
	set := collect().WithVariables(environment, "/work/my-own-project")
	for text, want := range maskings {
		want = cmp.Or(want, text)
		got := set.Mask(text)
		if got != want || set.Mask(got) != got || set.Unmask(got) != text {
			t.Errorf("%q gives %q, then %q, and is put back as %q", text, got, set.Mask(got), set.Unmask(got))
		}
		encoded, _ := json.Marshal([]string{"\n" + text})
		encoded, _ = set.MaskJSON(encoded)
		var decoded []string
		if err := json.Unmarshal(encoded, &decoded); err != nil || decoded[0] != "\n"+want {
			t.Errorf("in JSON, %q gives %s (%v)", text, encoded, err)
		}
	}
	if kept := set.Scrub(environment); !slices.Equal(kept, environment) {
		t.Errorf("commands get only %q", kept)
	}
}

func TestAStreamIsMaskedWhereverItIsSplit(t *testing.T) {
	set := Set{}.WithVariables(environment)
	const text = "a ghp_a1B2c3D4e5F6g7H8i9J0\nPOSTGRES_PASSWORD = 'postgres' postgres://app:app@db\n"
	for split := range len(text) {
		first := set.Mask(text[:split])
		safe := len(first) - set.Unfinished(first)
		if got := first[:safe] + set.Mask(first[safe:]+text[split:]); got != set.Mask(text) {
			t.Errorf("split at %d: %q", split, got)
		}
	}
	for _, whole := range []string{"", "Name:", "on http://localhost:8080", "done\n"} {
		if set.Unfinished(whole) != 0 {
			t.Errorf("the end of %q is held back", whole)
		}
	}
}

func TestAPasswordInAnyURLIsMasked(t *testing.T) {
	set := Set{}.WithVariables(nil)
	got := set.Mask("https://ci:glpat-x7Kq92mZ0aB4@git.example/a https://ghp_z9Y8x7W6v5U4t3S2r1Q0@git.example/b")
	if want := "https://ci:[masked:URL_PASSWORD]@git.example/a https://[masked:URL_PASSWORD]@git.example/b"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestAMaskIsKnownWithoutItsVariable(t *testing.T) {
	for text, want := range map[string]bool{
		"[masked:GITHUB_TOKEN]": true, "a[masked:DATABASE_URL#2]b": true, "[masked:NAME]": false, "[masked:KEY": false,
	} {
		if (Set{}).HasMask(text) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func BenchmarkMask(b *testing.B) {
	var environ []string
	for i := range 60 {
		environ = append(environ, fmt.Sprintf("SERVICE%d_TOKEN=%x", i, sha256.Sum256([]byte{byte(i)})))
	}
	set := Set{}.WithVariables(append(environ, environment...))
	text := strings.Repeat("func (s Set) indexed() Set { // decides each case\n", 200)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		set.Mask(text)
	}
}

func TestTokensUnderLessUsualNames(t *testing.T) {
	const token = "planted-value-for-a-test"
	for _, entry := range []string{
		"STRIPE_SK=" + token, "BW_SESSION=" + token, "AUTHORIZATION=Bearer " + token, "PIP_INDEX_URL=https://" + token + "@r.test/simple",
	} {
		if got := (Set{}).WithVariables([]string{entry}).Mask("it is " + token); strings.Contains(got, token) {
			t.Errorf("%s: %s", entry, got)
		}
	}
}
