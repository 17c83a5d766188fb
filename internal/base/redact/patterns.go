package redact

import (
	"bytes"
	"regexp"
	"slices"
)

// A pattern finds one kind of secret. If it has a group, only that is secret.
type pattern struct {
	// hints are literals of which a match holds one. Looking for them first is
	// a hundred times faster than the expression, on output that has no secret.
	hints []string
	re    *regexp.Regexp
}

const (
	awsLabel = `(?:[Ss]ecret_?[Aa]ccess_?[Kk]ey|SECRET_?ACCESS_?KEY)`
	pemLabel = `[A-Z0-9 ]{0,32}PRIVATE KEY(?: BLOCK)?-----`
	pemBegin = `-----BEGIN ` + pemLabel
	pemEnd   = `-----END ` + pemLabel
	// A colour code ends in a letter, so a word boundary alone would miss a
	// token that is printed in colour. So would one after an escaped newline.
	edge = `(?:\b|\x1b\[[0-9;]*m|\\[nrt])`
)

var (
	pemBeginRE = regexp.MustCompile(pemBegin)
	pemEndRE   = regexp.MustCompile(pemEnd)
)

var patterns = []pattern{
	// OpenAI and Anthropic.
	{[]string{"sk-"}, regexp.MustCompile(edge + `(sk-[A-Za-z0-9_-]{20,})`)},
	{[]string{"AKIA", "ASIA"}, regexp.MustCompile(edge + `(A[KS]IA[A-Z0-9]{16})\b`)},
	{
		[]string{"ccess_key", "ccess_Key", "ccesskey", "ccessKey", "CCESS_KEY", "CCESSKEY"},
		regexp.MustCompile(awsLabel + `["']?[ \t]{0,4}[=:][ \t]{0,4}["']?([A-Za-z0-9/+]{40})`),
	},
	{
		[]string{"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"},
		regexp.MustCompile(`gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{22,}`),
	},
	{[]string{"xox", "xapp-"}, regexp.MustCompile(`(?:xox[abeoprs]|xapp)-[0-9][A-Za-z0-9-]{9,}`)},
	{[]string{"hooks.slack.com"}, regexp.MustCompile(`hooks\.slack\.com/services/([A-Za-z0-9/]{20,})`)},
	{[]string{"://"}, regexp.MustCompile(`://[^\s/:@"']*:([^\s/"']+)@`)},
	// A token in place of the user's name.
	{[]string{"://"}, regexp.MustCompile(`https?://([A-Za-z0-9_.-]{20,})(?::[^\s/@]*)?@`)},
	{[]string{"PRIVATE KEY"}, regexp.MustCompile(`(?s)` + pemBegin + `.*?` + pemEnd)},
	// A key that was cut short.
	{[]string{"PRIVATE KEY"}, regexp.MustCompile(pemBegin + `(?:\s+[A-Za-z0-9+/=]{16,})+`)},
}

func (p pattern) find(b []byte) []match {
	if !slices.ContainsFunc(p.hints, func(hint string) bool { return bytes.Contains(b, []byte(hint)) }) {
		return nil
	}
	var found []match
	for _, at := range p.re.FindAllSubmatchIndex(b, -1) {
		found = append(found, match{whole: span{at[0], at[1]}, secret: span{at[len(at)-2], at[len(at)-1]}})
	}
	return found
}

var secretName = regexp.MustCompile(`(?i)TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|APIKEY|(^|_)(KEY|PASS|PAT|AUTH)$`)

// A variable that says where a secret is, or how to treat one, does not hold it.
var pointerName = regexp.MustCompile(`(?i)_(FILE|PATH|DIR|URL|ENDPOINT|NAME|HELPER|PARALLELISM)$|_TOKENS$`)
