package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

const formatVersion = 1

// File is the settings file.
type File struct {
	Version  int `yaml:"version"`
	Defaults `yaml:",inline"`
	// Agents are profiles of the user's own, by name.
	Agents map[string]Profile `yaml:"agents"`
	// LLMs are OpenAI-compatible APIs, by name.
	LLMs map[string]LLM `yaml:"llms"`
	// Hosts are remote hosts, by name.
	Hosts map[string]Host `yaml:"hosts"`
	// Repositories are defaults for the work in a directory and below it.
	Repositories map[string]Defaults `yaml:"repositories"`
	// KeepVariables is true unless it is given.
	KeepVariables *bool `yaml:"keep_variables"`
	// Notify is a command, or off, or empty for the desktop's notifications.
	Notify string `yaml:"notify"`
	// CheckpointDays and CheckpointSpace stand in for the daemon's flags of those names.
	CheckpointDays  string `yaml:"checkpoint_days"`
	CheckpointSpace string `yaml:"checkpoint_space"`
}

// NotifyIsOff reports whether the user wants no notifications.
func (f *File) NotifyIsOff() bool {
	return slices.Contains([]string{"off", "false", "no", "none"}, strings.ToLower(strings.TrimSpace(f.Notify)))
}

// KeepsVariables reports whether a command's variables may outlive the daemon.
func (f *File) KeepsVariables() bool { return f.KeepVariables == nil || *f.KeepVariables }

// Defaults stand in for flags.
type Defaults struct {
	Agent       string   `yaml:"agent"`
	Model       string   `yaml:"model"`
	Gate        string   `yaml:"gate"`
	Host        string   `yaml:"host"`
	Setup       string   `yaml:"setup"`
	Permissions string   `yaml:"permissions"`
	Allow       []string `yaml:"allow"`
	RedBase     string   `yaml:"red_base"`
	KeepGoing   *bool    `yaml:"keep_going"`
	Fallback    Names    `yaml:"fallback"`
	// Branch is a template for the names of new branches.
	Branch     string      `yaml:"branch"`
	ReviewBots Names       `yaml:"review_bots"`
	Spares     *SpareCount `yaml:"spares"`
}

// Profile is an agent: an npm package, a command, or changes to the built-in
// profile of the same name.
type Profile struct {
	NPM       string   `yaml:"npm"`
	Command   string   `yaml:"command"`
	Args      []string `yaml:"args"`
	Model     string   `yaml:"model"`
	Mode      string   `yaml:"mode"`
	LoginHint string   `yaml:"login_hint"`
	UnsetEnv  []string `yaml:"unset_env"`
	// MovesOnLoad says that a session/load in another directory really moves the agent.
	MovesOnLoad bool `yaml:"moves_on_load"`
	// StartsEarly says that the agent may be started once the top-level files and dot-folders are checked out.
	StartsEarly bool `yaml:"starts_early"`
}

// Host is a remote host: an address, or an image to make a container of for each task.
type Host struct {
	Address string   `yaml:"address"`
	Image   string   `yaml:"image"`
	RunArgs []string `yaml:"run_args"`
	// Binary is a recoup for the host's platform.
	Binary string `yaml:"binary"`
}

// LLM is a model's API, or changes to the preset of the same name.
type LLM struct {
	URL         string `yaml:"url"`
	Model       string `yaml:"model"`
	KeyVariable string `yaml:"key_variable"`
}

// Path returns where the file is, whether it exists or not.
func Path() string {
	dir := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(dir) {
		dir = ExpandHome("~/.config")
	}
	return cmp.Or(os.Getenv("RECOUP_CONFIG"), filepath.Join(dir, "recoup", "config.yaml"))
}

// Load reads the file. One that does not exist is empty.
func Load() (*File, error) {
	path := Path()
	data, err := os.ReadFile(path)
	// With no home, the path would be relative: to a repository, perhaps.
	if os.Getenv("RECOUP_CONFIG") == "" && (errors.Is(err, fs.ErrNotExist) || !filepath.IsAbs(path)) {
		return &File{}, nil
	} else if err != nil {
		return nil, apierr.Invalid("%v", err)
	}
	file, err := parse(data)
	if err != nil {
		return nil, apierr.Invalid("%s: %v", path, err)
	}
	return file, nil
}

func parse(data []byte) (*File, error) {
	var root yaml.Node
	if err := yaml.Unmarshal(data, &root); err != nil || len(root.Content) == 0 {
		return &File{}, err
	}
	file := &File{Version: formatVersion}
	if err := checkKeys(root.Content[0], reflect.TypeFor[File]()); err != nil {
		return nil, err
	}
	if err := root.Decode(file); err != nil {
		return nil, err
	}
	if file.Version != formatVersion {
		return nil, fmt.Errorf("it has version %d and this recoup reads version %d", file.Version, formatVersion)
	}
	for name, p := range file.Agents {
		if p.Command != "" && (p.NPM != "" || len(p.Args) > 0) {
			return nil, fmt.Errorf("the agent %q has a command, so it takes neither npm nor args; remove one or the other", name)
		}
	}
	for name, h := range file.Hosts {
		if (h.Address == "") == (h.Image == "") || h.Image == "" && len(h.RunArgs) > 0 {
			return nil, fmt.Errorf("the host %q takes either an address, or an image and its run_args", name)
		}
	}
	return file, nil
}

// Agent returns the agent that a name stands for, with the user's profile if there is one.
func (f *File) Agent(name string) *commonv1.Agent {
	for key, p := range f.Agents {
		if !strings.EqualFold(key, name) {
			continue
		}
		agent := &commonv1.Agent{Name: key, Args: p.Args, Model: p.Model, Mode: p.Mode, LoginHint: p.LoginHint, UnsetEnv: p.UnsetEnv}
		if p.MovesOnLoad {
			agent.Traits = append(agent.Traits, agents.MovesOnLoad)
		}
		if p.StartsEarly {
			agent.Traits = append(agent.Traits, agents.StartsEarly)
		}
		if p.NPM != "" {
			agent.Program = &commonv1.Agent_NpmPackage{NpmPackage: p.NPM}
		} else if p.Command != "" {
			agent.Program = &commonv1.Agent_CommandLine{CommandLine: p.Command}
		}
		return agent
	}
	return &commonv1.Agent{Name: name}
}

// LLM returns the model that a name stands for, or nil if the file has no such name.
func (f *File) LLM(name string) *commonv1.Model {
	for key, llm := range f.LLMs {
		if strings.EqualFold(key, name) {
			return &commonv1.Model{Name: key, BaseUrl: llm.URL, Model: llm.Model, KeyVariable: llm.KeyVariable}
		}
	}
	return nil
}

// HostAddress returns the address that a name stands for. Any other is left for the server.
func (f *File) HostAddress(name string) string {
	for key, h := range f.Hosts {
		if !strings.EqualFold(key, name) {
			continue
		}
		query := url.Values{"arg": h.RunArgs}
		for option, value := range map[string]string{"image": h.Image, "binary": ExpandHome(h.Binary)} {
			if value != "" {
				query.Set(option, value)
			}
		}
		return strings.TrimSuffix(cmp.Or(h.Address, "docker://")+"?"+query.Encode(), "?")
	}
	return name
}

// ExpandHome reads a leading "~" as a shell would.
func ExpandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return filepath.Join(home, path[1:])
	}
	return path
}

// EditorAgent returns the agent that `recoup acp` starts for an editor.
func (f *File) EditorAgent(name string) (*commonv1.Agent, error) {
	agent, err := agents.Resolve(f.Agent(name))
	if err != nil {
		return nil, err
	}
	agent.DefaultEnv = nil // What it asks about is between it and the editor.
	return agent, nil
}
