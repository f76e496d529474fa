package rule

import (
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// exactMark starts a shell rule that covers one whole command line.
const exactMark = "="

const curlyQuotes = "“”‘’„"

func ForCommand(line string) Rule {
	return Rule{Kind: Shell, Pattern: exactMark + strings.TrimSpace(line)}
}

// ForWords returns the rule that covers the commands that start with these words.
func ForWords(words ...string) Rule {
	return Rule{Kind: Shell, Pattern: Line(words...), words: words}
}

// Line writes words as a command line that a shell reads back.
func Line(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}

// Quote quotes a word so that a shell, or a shell rule, takes it as it is.
func Quote(word string) string {
	if word != "" && word[0] != '=' && !strings.ContainsFunc(word, func(c rune) bool { return !isPlain(c, "_-+./:=@%,") }) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func (r *Rule) prepareWords() *patternError {
	if line, exact := strings.CutPrefix(r.Pattern, exactMark); exact {
		*r = ForCommand(line)
		if r.Pattern == exactMark {
			return &patternError{1, "a command line must follow ="}
		}
		return nil
	}
	if pattern, wild := strings.CutPrefix(r.Pattern, wildcardMark); wild {
		*r = ForWildcard(pattern)
		return nil
	}
	if r.Pattern == "*" {
		return nil
	}
	words, found := splitWords(strings.TrimSuffix(r.Pattern, " *"))
	if found == nil {
		*r = ForWords(words...)
	}
	return found
}

// splitWords knows the shell's quotes, and refuses the rest of its syntax.
func splitWords(text string) (words []string, _ *patternError) {
	var word strings.Builder
	begun := false
	for i := 0; i < len(text); i++ {
		r, size := utf8.DecodeRuneInString(text[i:])
		switch c := text[i]; {
		case c == '\t' || unicode.Is(unicode.Zs, r): // a pasted rule may have no-break spaces
			i += size - 1
			if begun {
				words = append(words, word.String())
				begun = false
				word.Reset()
			}
			continue
		case c == '\'' || c == '"':
			length := strings.IndexByte(text[i+1:], c)
			if length < 0 {
				return nil, &patternError{i, "this quote is not closed"}
			}
			word.WriteString(text[i+1 : i+1+length])
			i += length + 1
		case c == '\\' && i+1 < len(text):
			i++
			word.WriteByte(text[i])
		case strings.ContainsRune(curlyQuotes, r):
			return nil, &patternError{i, `write a straight quotation mark, ' or "`}
		case c == '*':
			return nil, &patternError{i, "a shell rule has no wildcards: " +
				"it covers every command that starts with its words, as shell(git push) does"}
		case strings.IndexByte("|&;<>()$`\n", c) >= 0:
			return nil, &patternError{i, "each part of a command is judged by itself, " +
				"so write a rule for each, or shell(=LINE) for one whole line"}
		default:
			word.WriteByte(c)
		}
		begun = true
	}
	if begun {
		words = append(words, word.String())
	}
	return words, nil
}

// CoversLine reports whether a shell rule covers a command line as a whole.
func (r Rule) CoversLine(line string) bool {
	return r.Pattern == "*" || r.Pattern == ForCommand(line).Pattern
}

// MatchesPrefix reports whether a command starts with a shell rule's words, and the rule
// has more than skip of them. It is the strict test, for allowing.
func (r Rule) MatchesPrefix(words []string, skip int) bool {
	return len(r.words) > skip && len(r.words) <= len(words) && slices.Equal(r.words, words[:len(r.words)])
}

// MatchesLoosely is the loose test, for denying. The program may be named by any path,
// and flags may come in any order, so that shell(git push -f) also stops
// /usr/bin/git -C sub push origin -vf.
func (r Rule) MatchesLoosely(words []string) bool {
	if len(r.words) == 0 {
		return r.fitsWildcard(words)
	}
	if len(words) == 0 || !strings.EqualFold(path.Base(r.words[0]), path.Base(words[0])) {
		return false
	}
	arguments := words[1:]
	next := 0
	for at, wanted := range r.words[1:] {
		// What follows a flag in the rule may be its value, which goes where it does.
		if isFlag(wanted) || isFlag(r.words[at]) {
			if !hasWord(arguments, wanted) {
				return false
			}
			continue
		}
		for ; next < len(arguments) && arguments[next] != wanted; next++ {
			if !isFlag(arguments[next]) && (next == 0 || !isFlag(arguments[next-1])) {
				return false
			}
		}
		next++
		if next > len(arguments) {
			return false
		}
	}
	return true
}

func isFlag(word string) bool { return len(word) > 1 && word[0] == '-' }

// hasWord finds short flags a letter at a time, however they are grouped.
func hasWord(arguments []string, wanted string) bool {
	letters := ""
	for _, argument := range arguments {
		if argument == wanted || strings.HasPrefix(argument, wanted+"=") {
			return true
		}
		if isFlag(argument) && argument[1] != '-' {
			letters += argument
		}
	}
	return isFlag(wanted) && wanted[1] != '-' && strings.Trim(wanted, letters) == ""
}
