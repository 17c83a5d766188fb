package redact

import (
	"path"
	"slices"
	"strings"
)

// SecretFiles are patterns for the names of files that exist to hold secrets.
// A password has no shape to find it by, so no model is shown these at all.
var SecretFiles = strings.Fields(`.env .env.* *.env .envrc *.pem *.key *.p12 *.pfx *.jks *.keystore id_rsa id_dsa id_ecdsa id_ed25519
	.netrc .npmrc .pypirc .pgpass .htpasswd .git-credentials credentials credentials.json secrets.json secrets.yml secrets.yaml secrets.toml
	*.tfvars *.tfstate`)

// IsSecretFile reports whether a slash-separated path names one of SecretFiles.
func IsSecretFile(file string) bool {
	name := strings.ToLower(path.Base(file))
	return slices.ContainsFunc(SecretFiles, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}
