package mcpconfig

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// ClientCredentials is the grant that needs no person.
const ClientCredentials = "client_credentials"

// OAuth adjusts how a remote server's tokens are got. Most servers need none of it.
type OAuth struct {
	ClientID          string   `json:"clientId,omitempty"`
	ClientSecret      string   `json:"clientSecret,omitempty"`
	ClientMetadataURL string   `json:"clientMetadataUrl,omitempty"`
	Scopes            []string `json:"scopes,omitempty"`
	CallbackPort      int      `json:"callbackPort,omitempty"`
	Grant             string   `json:"grant,omitempty"`
	Disabled          bool     `json:"disabled,omitempty"`
}

// decode also takes OpenCode's false, which turns OAuth off. Other plain values, such as "oauth", ask for the default.
func (o *OAuth) decode(raw []byte) (ignored []string, _ error) {
	value, _ := hujson.Parse(raw) // it is part of a file that has been parsed
	object, ok := value.Value.(*hujson.Object)
	if !ok {
		o.Disabled = strings.TrimSpace(string(raw)) == "false"
		return nil, nil
	}
	ignored, err := readMembers(object, map[string]func([]byte) error{
		"clientid": intoText(&o.ClientID), "clientsecret": intoText(&o.ClientSecret), "clientmetadataurl": intoText(&o.ClientMetadataURL),
		"scopes": o.readScopes, "callbackport": into(&o.CallbackPort, "a number"), "grant": intoText(&o.Grant),
		"disabled": into(&o.Disabled, "true or false"),
	})
	if err != nil {
		return nil, fmt.Errorf("corrected: %w", err)
	}
	return ignored, nil
}

func (o *OAuth) readScopes(raw []byte) error {
	var joined string
	if intoText(&joined)(raw) != nil {
		return intoList(&o.Scopes)(raw)
	}
	o.Scopes = strings.Fields(joined)
	return nil
}

func (o OAuth) check() error {
	switch {
	case o.CallbackPort < 0 || o.CallbackPort > 65535:
		return errors.New(`its "callbackPort" must be from 1 to 65535`)
	case !slices.Contains([]string{"", "authorization_code", ClientCredentials}, o.Grant):
		return fmt.Errorf(`its "grant" must be authorization_code or %s`, ClientCredentials)
	case o.ClientID == "" && o.ClientSecret != "", o.Grant == ClientCredentials && o.ClientSecret == "":
		return errors.New(`its "oauth" needs both a "clientId" and a "clientSecret"`)
	}
	return nil
}

func isAuthorization(header string) bool { return strings.EqualFold(header, "Authorization") }

// WhyNoLogin is empty for a server that gets the tokens of a login.
func (s Server) WhyNoLogin() string {
	switch {
	case s.Type == Stdio:
		return `it is a local program, whose keys go in its "env"`
	case s.OAuth.Disabled:
		return `its "oauth" is turned off`
	case slices.ContainsFunc(slices.Collect(maps.Keys(s.Headers)), isAuthorization):
		return `it has an Authorization in its "headers"`
	}
	return ""
}
