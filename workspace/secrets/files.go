package secrets

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/workspace/filelinks"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

// The exceptions are templates, and the folders where builds and tests read keys and certificates that are not secret.
const filePatterns = `
	**/.{env,envrc,dev.vars,netrc,git-credentials,pypirc,npmrc,yarnrc.yml,pgpass,my.cnf,htpasswd,s3cfg,boto,vault-token,dockercfg}
	**/.{env.,env-,env_,envrc.,dev.vars.}* **/*.{env,pem,key,p12,pfx,ppk,jks,tfstate,tfstate.backup,kubeconfig}
	**/{id_rsa,id_dsa,id_ecdsa,id_ed25519,kubeconfig,terraform.tfvars} **/{credentials,.credentials,secrets}.{json,toml,yaml,yml,tfvars}
	**/{client_secret,service-account,service_account,serviceAccountKey}*.json
	!**/.{env,dev.vars}*{example,sample,template,dist,defaults} !**/{,*.,*-,*_}{example,sample,template,defaults,go}.env
	!**/templates/secrets.{yaml,yml} !**/{.git,node_modules,site-packages,vendor,testdata,fixtures}`

// FilePatterns returns the patterns of the files that may hold secrets, as [pathglob] takes them.
func FilePatterns() []string { return strings.Fields(filePatterns) }

// SettingsFiles names those of them that often hold only settings, which a package
// manager needs. They are secret only if [HoldsCredential] says so.
func SettingsFiles() []string { return []string{".npmrc", ".yarnrc.yml"} }

// IsSettingsFile reports whether a path names one of [SettingsFiles].
func IsSettingsFile(file string) bool { return slices.Contains(SettingsFiles(), path.Base(file)) }

// HoldsCredential reports whether lines of "key=value" or "key: value" give a secret,
// even in a comment. A reference such as ${NPM_TOKEN} gives none.
func HoldsCredential(settings string) bool {
	for line := range strings.Lines(settings) {
		key, value, found := strings.Cut(line, "=")
		if name, rest, isYAML := strings.Cut(line, ": "); isYAML && (!found || len(name) < len(key)) {
			key, value = name, rest
		}
		key = key[strings.LastIndexByte(key, ':')+1:] // after the registry that it is for
		value = strings.Trim(value, " \t\r\n\"'")
		if isSecretName(key) && !isSwitch(value) && !isReference(value) {
			return true
		}
		_, address, _ := strings.Cut(value, schemeEnd)
		host, _, _ := strings.Cut(address, "/")
		if at := strings.LastIndexByte(host, '@'); at >= 0 && !isReference(host[strings.LastIndex(host[:at], ":$")+1:at]) {
			return true
		}
	}
	return false
}

func isReference(value string) bool {
	return strings.HasPrefix(value, "${") && strings.HasSuffix(value, "}")
}

// ReadForModel is [userfile.ReadBytes] for files, such as instructions, that reach a model without a permission check.
// It refuses a link to a file that may hold secrets.
func ReadForModel(file string, limit int64) ([]byte, error) {
	if secret := secretBehind(file); secret != "" {
		return nil, LinkError{Secret: secret}
	}
	return userfile.ReadBytes(file, limit)
}

// LinkError reports a file that is another name for a secret one.
type LinkError struct{ Secret string }

func (e LinkError) Error() string {
	return fmt.Sprintf("it is a link to %s, which may hold secrets; replace the link with a file of its own", e.Secret)
}

func secretBehind(file string) string {
	// The usual case takes one system call, which matters because every skill is read at start-up.
	if info, err := os.Lstat(file); err != nil || info.Mode().IsRegular() && !filelinks.HasHardLinks(info) {
		return ""
	}
	target, _ := filelinks.Target(file)
	root := userfile.FromRoot(filepath.Dir(target))[0]
	protected := pathglob.New(root, FilePatterns()...)
	if protected.Covers(target) {
		return target
	}
	if info, err := os.Stat(target); err != nil || !filelinks.HasHardLinks(info) {
		return ""
	}
	for _, alias := range filelinks.NewFinder(filelinks.Search{Workspace: root, Inside: FilePatterns()}).Find().Aliases {
		if alias.Path == target {
			return alias.Of
		}
	}
	return ""
}
