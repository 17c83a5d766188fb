package npmruntime

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/paths"
)

// settings is what npm has said about one environment.
type settings struct {
	// Cache is canonical.
	Cache string `json:"cache"`
	// Files are the user's npmrc and the global one.
	Files []string `json:"files"`
	// NPMMajor is npm's major version, or 1 if it is too old to say.
	NPMMajor int `json:"npm_major,omitempty"`
	// Digest changes with anything that npm takes its settings from.
	Digest string `json:"digest"`
}

// currentSettings asks npm only if something has changed since it was last asked.
func (r *Runtimes) currentSettings(ctx context.Context, env environ.Env) (settings, error) {
	path := filepath.Join(r.dir, "settings", digest(env, nil)+".json")
	known := func() (settings, bool) {
		s, err := atomicfile.Load[settings](path, formatVersion)
		// The cache may have been moved behind a link since.
		now, _ := paths.Canonical(s.Cache)
		// An earlier Recoup did not record the version.
		return s, err == nil && s.NPMMajor > 0 && s.Digest == digest(env, s.Files) && now == s.Cache
	}
	if s, ok := known(); ok {
		return s, nil
	}
	lock, err := lockFile(ctx, filepath.Join(r.dir, "settings", "lock"), exclusive)
	if err != nil {
		return settings{}, err
	}
	defer lock.Close()
	if s, ok := known(); ok {
		return s, nil
	}
	s, err := r.askSettings(ctx, env)
	if err != nil {
		return s, err
	}
	return s, atomicfile.Save(path, formatVersion, s)
}

// askSettings reads them from a script's variables. `npm config get cache` would
// be simpler, but fails for a path that holds a UUID.
func (r *Runtimes) askSettings(ctx context.Context, env environ.Env) (settings, error) {
	out, err := r.npx(ctx, env, askTimeout, "--offline", "--workspaces=false", "-c", "node "+askScriptName)
	if err != nil {
		return settings{}, err
	}
	var said map[string]string
	_, line, _ := strings.Cut(out, askMarker)
	_ = json.NewDecoder(strings.NewReader(line)).Decode(&said) // Then there is no cache, as is reported below.

	resolve := func(key string) string {
		// A value from the environment comes back raw, or in capitals not at all.
		value := said[key]
		for _, name := range configured(env, key) {
			if env.Get(name) != "" {
				value = env.Get(name)
			}
		}
		if rest, ok := strings.CutPrefix(value, "~/"); ok {
			return filepath.Join(env.Get("HOME"), rest)
		} else if value != "" && !filepath.IsAbs(value) {
			return filepath.Join(r.project(), value)
		}
		return value
	}
	s := settings{Cache: resolve("cache"), Files: []string{resolve("userconfig"), resolve("globalconfig")}}
	if s.Cache == "" {
		return s, &failure{cause: installFailed, output: []byte("npm did not say where its cache is: " + out)}
	}
	if s.Cache, err = paths.Canonical(s.Cache); err != nil {
		return s, diskFailure(err)
	}
	major, _, _ := strings.Cut(said["version"], ".")
	if s.NPMMajor, err = strconv.Atoi(major); err != nil {
		s.NPMMajor = 1
	}
	s.Digest = digest(env, s.Files)
	return s, nil
}

var variableReference = regexp.MustCompile(`\$\{(\w+)`)

// digest covers npm's variables, the programs, the files, and the variables that those name.
func digest(env environ.Env, files []string) string {
	sum := sha256.New()
	for _, entry := range slices.Sorted(slices.Values(forNPM(env))) {
		if name, _, _ := strings.Cut(strings.ToLower(entry), "="); strings.HasPrefix(name, "npm_config_") || name == "home" || name == "prefix" {
			fmt.Fprintf(sum, "%q", entry)
		}
	}
	for _, program := range []string{"node", "npx"} {
		// A program that is missing is part of the settings too, and npx will say so.
		path, _ := env.LookPath(program, "")
		path, _ = filepath.EvalSymlinks(path)
		if info, err := os.Stat(path); err == nil && path != "." {
			fmt.Fprintf(sum, "%q %d %d", path, info.Size(), info.ModTime().UnixNano())
		}
	}
	for _, file := range files {
		text, _ := os.ReadFile(file) // To npm, too, a missing file is an empty one.
		fmt.Fprintf(sum, "%q", text)
		for _, match := range variableReference.FindAllSubmatch(text, -1) {
			fmt.Fprintf(sum, "%q", env.Get(string(match[1])))
		}
	}
	return fmt.Sprintf("%.12x", sum.Sum(nil))
}
