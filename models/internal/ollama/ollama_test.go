package ollama

import "testing"

func TestBaseURL(t *testing.T) {
	for host, want := range map[string]string{
		"": "http://127.0.0.1:11434", "0.0.0.0": "http://127.0.0.1:11434", ":99": "http://127.0.0.1:99", `"box"`: "http://box:11434",
		"box:1/under/": "http://box:1/under", "::1": "http://[::1]:11434", "[::1]:2": "http://[::1]:2",
		"http://0.0.0.0:3": "http://127.0.0.1:3",
		"https://box":      "https://box", "ollama.com": "https://ollama.com", "https://me:word@box": "https://me:word@box",
		"http://me:word@box:4": "http://me:word@box:4",
	} {
		if got := BaseURL(host); got != want {
			t.Errorf("%q gives %s, want %s", host, got, want)
		}
	}
}
