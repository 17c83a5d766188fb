package npmruntime

import (
	"bytes"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/paths"
)

// Older npm writes "npm ERR!".
var (
	npmCode = regexp.MustCompile(`(?m)^npm (?:error|ERR!) code (\w{1,40})\r?$`)
	// A file that npm could not unpack whole is only a warning to it.
	cutShort     = regexp.MustCompile(`(?m)^npm (?:warn|WARN) tar TAR_ENTRY_ERROR (ENOSPC|EDQUOT)`)
	serverStatus = regexp.MustCompile(`^E5\d\d$`)
	// The path that a file error is about.
	inNpxTree  = regexp.MustCompile(`[/\\]_npx[/\\]`)
	inDownload = regexp.MustCompile(`[/\\]_cacache[/\\]`)
)

var codesOf = map[cause]string{
	versionMissing:  "ETARGET",
	packageMissing:  "E404",
	damagedTree:     "ECOMPROMISED",
	corruptDownload: "EINTEGRITY EBADSIZE Z_DATA_ERROR Z_BUF_ERROR TAR_BAD_ARCHIVE TAR_ENTRY_INVALID",
	network: `E408 E429 ECONNRESET ECONNREFUSED ECONNABORTED EPIPE ETIMEDOUT EAI_AGAIN ENOTFOUND ENETUNREACH EHOSTUNREACH
		ERR_SOCKET_TIMEOUT ECONNECTIONTIMEOUT EIDLETIMEOUT ERESPONSETIMEOUT ETRANSFERTIMEOUT FETCH_ERROR`,
	registryAuth:    "E401 E407 ENEEDAUTH EOTP",
	policy:          "E403 E451 ENOTCACHED ENOVERSIONS ESTRICTALLOWSCRIPTS EALLOWGIT EALLOWREMOTE EALLOWFILE EALLOWDIRECTORY",
	engine:          "EBADENGINE EBADPLATFORM ENOTSUP",
	diskFull:        "ENOSPC EDQUOT",
	cacheUnwritable: "EACCES EPERM EROFS",
}

// fileCodes say nothing by themselves: it depends on which file.
var fileCodes = strings.Fields("ENOENT ENOTEMPTY EEXIST ENOTDIR EISDIR EJSONPARSE")

// readNPMError goes by npm's own line for the code, which an install script's
// output cannot pass for.
func readNPMError(stderr []byte) *failure {
	f := &failure{cause: installFailed, output: stderr}
	for _, re := range []*regexp.Regexp{npmCode, cutShort} {
		if match := re.FindSubmatch(stderr); match != nil {
			f.code = string(match[1])
		}
	}
	switch {
	case f.code == "ETARGET" && bytes.Contains(stderr, []byte("with a date before")):
		f.cause = policy
	case serverStatus.MatchString(f.code):
		f.cause = network
	case slices.Contains(fileCodes, f.code) && inNpxTree.Match(stderr):
		f.cause = damagedTree
	case slices.Contains(fileCodes, f.code) && inDownload.Match(stderr):
		f.cause = corruptDownload
	default:
		for cause, codes := range codesOf {
			if slices.Contains(strings.Fields(codes), f.code) {
				f.cause = cause
			}
		}
	}
	return f
}

var (
	// The module, and then whichever file asked for it. A path may hold a quote,
	// so the module goes on to the end of its line: only its start counts.
	missingModule = regexp.MustCompile(`Cannot find (?:module|package) '(.+?(?:' imported from (.+))?)(?:'\s+Require stack:\s+- (.+))?(?m:$)`)
	// Each of these gives the file that Node.js could not use.
	brokenFile = []*regexp.Regexp{
		regexp.MustCompile(`(?m)^(.+):\d+\r?\n(?:.*\n){1,3}SyntaxError: `),
		regexp.MustCompile(`(?:Invalid package config|Error parsing|SyntaxError:) (\S.*\.json)`),
		regexp.MustCompile(`Error: (.+\.node): `),
		regexp.MustCompile(`ENOENT: no such file or directory, \w+ '(.+/node_modules/.+)'`),
		regexp.MustCompile(`spawn(?:Sync)? (.+) (?:ENOENT|EACCES|ENOEXEC)`),
		regexp.MustCompile(`fork/exec (.+): `),
	}
)

// failedToLoad reports whether an agent's output says that the tree's own code is
// missing or unreadable. An error that its code throws is the agent's, and so is
// a plug-in of the user's that does not load.
func failedToLoad(output []byte, dir string) bool {
	for _, match := range missingModule.FindAllSubmatch(output, -1) {
		if within(dir, match[1]) || !filepath.IsAbs(string(match[1])) && (within(dir, match[2]) || within(dir, match[3])) {
			return true
		}
	}
	return hasBrokenFile(output, dir)
}

// within takes a path or a file URL.
func within(dir string, file []byte) bool {
	path := strings.TrimSpace(string(file))
	if address, err := url.Parse(path); err == nil && address.Scheme == "file" {
		path = address.Path
	}
	return filepath.IsAbs(path) && paths.Within(dir, path)
}

func hasBrokenFile(output []byte, dir string) bool {
	return slices.ContainsFunc(brokenFile, func(re *regexp.Regexp) bool {
		return slices.ContainsFunc(re.FindAllSubmatch(output, -1), func(match [][]byte) bool { return within(dir, match[1]) })
	})
}
