package providers

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/kamaji/kamaji/internal/process"
)

// keyring keeps keys through the system's own program: security on macOS, and secret-tool elsewhere.
// A key is never an argument, which other users could list.
type keyring struct{ environ []string }

const (
	keyringService = "kamaji"
	onMac          = runtime.GOOS == "darwin"
)

func (k keyring) run(ctx context.Context, input string, argv ...string) (string, error) {
	return runQuietly(ctx, k.environ, process.Command{Argv: argv, Stdin: strings.NewReader(input)})
}

func (k keyring) get(ctx context.Context, provider string) (key string, err error) {
	if onMac {
		key, err = k.run(ctx, "", "security", "find-generic-password", "-s", keyringService, "-a", provider, "-w")
	} else {
		key, err = k.run(ctx, "", "secret-tool", "lookup", "service", keyringService, "account", provider)
	}
	if err != nil {
		return "", err
	}
	return key, checkKey(key)
}

// set reads the key back, because security can report success without having kept it.
func (k keyring) set(ctx context.Context, provider, key string) (err error) {
	if onMac {
		line := fmt.Sprintf("add-generic-password -U -s %s -a %q -X %s\n", keyringService, provider, hex.EncodeToString([]byte(key)))
		_, err = k.run(ctx, line, "security", "-i")
	} else {
		_, err = k.run(ctx, key, "secret-tool", "store", "--label=Kamaji: "+provider, "service", keyringService, "account", provider)
	}
	if err != nil {
		return err
	}
	if kept, err := k.get(ctx, provider); err != nil || kept != key {
		return errors.Join(errors.New("it did not keep the key"), err)
	}
	return nil
}

func (k keyring) remove(ctx context.Context, provider string) (err error) {
	if onMac {
		_, err = k.run(ctx, "", "security", "delete-generic-password", "-s", keyringService, "-a", provider)
	} else {
		_, err = k.run(ctx, "", "secret-tool", "clear", "service", keyringService, "account", provider)
	}
	return err
}
