package secrets

import (
	"path"
	"slices"
	"strings"
)

const (
	minRandom = 8  // a shorter value is ordinary, however random
	maxWord   = 14 // a longer run of letters is unlikely to be in ordinary text
	minToken  = 20 // for a value that is recognised as a token by its form alone
)

var (
	secretWords   = strings.Fields("KEY KEYS PASS PWD PW PAT AUTH AUTHORIZATION BEARER JWT CREDS DSN COOKIE SALT SIG WEBHOOK")
	secretEndings = strings.Fields(`TOKEN SECRET SECRETS PASSWORD PASSWD PASSPHRASE CREDENTIAL CREDENTIALS
		APIKEY ACCESSKEY SECRETKEY PRIVATEKEY AUTHKEY SSHPASS DBPASS`)
	// A name with one of these endings describes a secret, or says where it is.
	descriptions = strings.Fields(`NAME USER USERNAME HOST PORT DOMAIN URL URI ENDPOINT REGION SOCK DIR TYPE METHOD
		MODE PROVIDER BACKEND HELPER ALGORITHM ENABLED TIMEOUT TTL EXPIRY LENGTH LIMIT COUNT`)
	// These keys identify something, and unlock nothing.
	publicKeys = []string{"PUBLIC", "CACHE", "CONFIG", "SORT", "PARTITION", "PRIMARY", "PROJECT"}
)

// isSecretName reports whether a variable or a setting is named as secrets are.
func isSecretName(name string) bool {
	words := splitWords(name)
	if name == "PWD" || len(words) == 0 || slices.Contains(descriptions, words[len(words)-1]) && !slices.Contains(words, "WEBHOOK") {
		return false
	}
	for i, word := range words {
		if word == "KEY" && i > 0 && slices.Contains(publicKeys, words[i-1]) {
			continue
		}
		endsIn := func(ending string) bool { return strings.HasSuffix(word, ending) }
		if slices.Contains(secretWords, word) || slices.ContainsFunc(secretEndings, endsIn) {
			return true
		}
	}
	return false
}

// mayBeSecretName reports whether a name is a secret's if its value is long, as in STRIPE_SK and BW_SESSION.
func mayBeSecretName(name string) bool {
	words := splitWords(name)
	return len(words) > 1 && slices.Contains([]string{"SK", "SESSION", "LOGIN", "LICENSE"}, words[len(words)-1])
}

// splitWords splits snake_case and camelCase into words in upper case.
func splitWords(name string) (words []string) {
	start := 0
	for i := 0; i <= len(name); i++ {
		letter := i < len(name) && (classOf(name[i]) == lower || classOf(name[i]) == upper)
		if letter && (i == start || classOf(name[i]) == lower || classOf(name[i-1]) == upper) {
			continue
		}
		if i > start {
			words = append(words, strings.ToUpper(name[start:i]))
		}
		start = i
		if !letter {
			start++
		}
	}
	return words
}

func isSwitch(value string) bool {
	return slices.Contains([]string{"", "0", "1", "true", "false", "yes", "no", "on", "off", "none", "null"}, strings.ToLower(value))
}

// isOrdinary reports whether a value could appear in normal text: it is short, a word, a number or a path.
func isOrdinary(value string) bool {
	switch {
	case len(value) < minRandom, isNumber(value), isPath(value):
		return true
	case len(value) < minLength:
		return classChanges(value) < 3
	}
	notLetter := func(r rune) bool { return r > 'z' || classOf(byte(r)) > upper }
	return len(value) <= maxWord && !strings.ContainsFunc(value, notLetter) && classChanges(value) <= 1
}

func isNumber(value string) bool { return value != "" && strings.Trim(value, "0123456789.") == "" }

func isPath(value string) bool {
	if strings.ContainsAny(value, "\n:=+") {
		return false
	}
	if strings.HasPrefix(strings.TrimLeft(value, ".~"), "/") {
		return strings.ContainsAny(value, ".-_") || len(value) < minToken || !looksRandom(value) // base64 may start with a slash
	}
	extension := path.Ext(value)
	return len(extension) >= 3 && len(extension) <= 5 && extension == strings.ToLower(extension) &&
		!isNumber(extension) && !looksRandom(value)
}

// looksRandom reports whether letters of both cases, digits and signs alternate more than they do in names.
func looksRandom(value string) bool { return 4*classChanges(value) >= len(value) }

type class int

const (
	lower class = iota
	upper
	digit
	separator
	sign
)

func classOf(c byte) class {
	switch {
	case 'a' <= c && c <= 'z':
		return lower
	case 'A' <= c && c <= 'Z':
		return upper
	case '0' <= c && c <= '9':
		return digit
	case strings.IndexByte("-_./ ", c) >= 0:
		return separator
	}
	return sign
}

func classChanges(value string) (changes int) {
	previous := separator
	for i := range len(value) {
		if current := classOf(value[i]); current != separator {
			if previous != separator && current != previous {
				changes++
			}
			previous = current
		}
	}
	return changes
}
