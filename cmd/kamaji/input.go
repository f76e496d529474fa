package main

import (
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/kamaji/kamaji/client"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/internal/userfile"
)

const (
	maxInput  = 32 << 20
	maxSchema = 256 << 10
	// inputNoticeAfter is how long piped input may take before the user is told of the wait.
	inputNoticeAfter = 2 * time.Second
)

// givenPrompt is a prompt, and the standard input that follows it.
type givenPrompt struct {
	text, piped string
	typed       bool // a person wrote text
}

func readPrompt(cmd *cobra.Command, argument string) (prompt givenPrompt, err error) {
	if argument == "-" {
		prompt.text, err = readText(cmd)
		prompt.typed = console.IsTerminal(os.Stdin)
		return prompt, err
	}
	prompt = givenPrompt{text: userfile.Decode([]byte(argument)), typed: true}
	// Node and ssh give a child a socket where a shell gives it a pipe.
	if info, err := os.Stdin.Stat(); err != nil || !info.Mode().IsRegular() && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
		return prompt, nil
	}
	notice := time.AfterFunc(inputNoticeAfter, func() {
		cmd.PrintErrln("[waiting for standard input, which is added to the prompt; </dev/null skips it]")
	})
	defer notice.Stop()
	prompt.piped, err = readText(cmd)
	return prompt, err
}

func readText(cmd *cobra.Command) (string, error) {
	content, err := argumentOrInput(cmd, "-")
	decoded := userfile.Decode([]byte(content))
	if err == nil && strings.ContainsRune(decoded, 0) {
		err = client.Invalid("standard input is not text: it has a NUL byte; attach a picture with --image, " +
			"or skip the input with </dev/null")
	}
	return decoded, err
}

// argumentOrInput returns an argument, or standard input if the argument is "-".
func argumentOrInput(cmd *cobra.Command, argument string) (string, error) {
	if argument != "-" {
		return argument, nil
	}
	type read struct {
		content []byte
		err     error
	}
	done := make(chan read, 1)
	go func() {
		content, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), maxInput+1))
		done <- read{content, err}
	}()
	select {
	case <-cmd.Context().Done():
		return "", cmd.Context().Err()
	case input := <-done:
		if len(input.content) > maxInput {
			return "", client.Invalid("standard input has more than %d MB; put it in a file and name that instead", maxInput>>20)
		}
		return string(input.content), input.err
	}
}

// readSchema returns nil for no path.
func readSchema(path string) (schema json.RawMessage, _ error) {
	if path == "" {
		return nil, nil
	}
	content, err := userfile.Read(path, maxSchema)
	if err != nil {
		return nil, client.Invalid("--output-schema: %v", err)
	}
	if err := json.Unmarshal([]byte(content), &schema); err != nil {
		return nil, client.Invalid("--output-schema: %s is not JSON: %v", path, err)
	}
	return schema, nil
}
