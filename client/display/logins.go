package display

import (
	"fmt"

	"github.com/kamaji/kamaji/client"
)

// LoggedIn words the outcome of a login, a sentence a line.
func LoggedIn(done client.LoggedIn) []string {
	lines := []string{fmt.Sprintf("%s accepted the key. It is kept in %s.", done.Provider, done.KeptIn)}
	if done.Unchecked != "" {
		lines[0] = fmt.Sprintf("The key is kept in %s, but could not be checked: %s.", done.KeptIn, done.Unchecked)
	}
	if done.OverriddenBy != "" {
		lines = append(lines, fmt.Sprintf("While %s is set, its key is used instead.", done.OverriddenBy))
	}
	return lines
}

// LoggedOut words the outcome of a logout.
func LoggedOut(done client.LoggedOut) string {
	said := fmt.Sprintf("The key of %s is removed.", done.Provider)
	if !done.Removed {
		said = fmt.Sprintf("No key was kept for %s.", done.Provider)
	}
	if done.StillFrom != "" {
		said += fmt.Sprintf(" It still gets one from %s.", done.StillFrom)
	}
	return said
}

// AccountState says in a few words what a provider has or needs.
func AccountState(account client.Account) string {
	switch {
	case account.Stored:
		return "logged in"
	case account.KeyFrom != "":
		return "key from " + account.KeyFrom
	case !account.NeedsKey:
		return "needs no key"
	}
	return ""
}

// ChosenModel says what follows from the choice of a model.
func ChosenModel(chosen client.ChosenModel) string {
	if chosen.Forgotten != "" {
		return fmt.Sprintf("The next turn uses %s; %s.", chosen.Name, chosen.Forgotten)
	}
	return fmt.Sprintf("The next turn uses %s, which is remembered.", chosen.Name)
}
