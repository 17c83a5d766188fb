// Package rules keeps what people have allowed their agents for good.
package rules

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

const (
	formatVersion = 1
	maxRules      = 2000
)

// Rule covers the commands that match Patterns, or else the one request that has Digest.
type Rule struct {
	ID       string   `json:"id"`
	Patterns []string `json:"patterns,omitempty"`
	Digest   string   `json:"digest,omitempty"`
	// Request is that request in words, redacted.
	Request string `json:"request,omitempty"`
	// One of these two says where the rule holds.
	TaskID     string `json:"task_id,omitempty"`
	Repository string `json:"repository,omitempty"`
}

// Proto returns the rule as the contract has it.
func (r Rule) Proto() *commonv1.Rule {
	return &commonv1.Rule{Id: r.ID, Patterns: r.Patterns, Request: r.Request, TaskId: r.TaskID, Repository: r.Repository}
}

// Table is one host's rules.
type Table struct {
	path string

	mu    sync.Mutex
	rules []Rule
	// added is closed, and replaced, with each new rule.
	added chan struct{}
}

// Open reads the table at path.
func Open(path string) (*Table, error) {
	rules, err := atomicfile.Load[[]Rule](path, formatVersion)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return &Table{path: path, rules: rules, added: make(chan struct{})}, err
}

// All returns every rule, oldest first.
func (t *Table) All() []Rule {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.rules)
}

// For returns the rules that hold for a task, and a channel that is closed when there may be more.
func (t *Table) For(taskID, repository string) (_ []Rule, added <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(t.rules), func(r Rule) bool {
		return r.TaskID != taskID && (r.Repository == "" || r.Repository != repository)
	}), t.added
}

// Add keeps a rule, and returns it with its id.
func (t *Table) Add(rule Rule) (Rule, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.rules) >= maxRules {
		return rule, apierr.New(apierr.WrongState, "there are %d rules already; allow this once, or drop some with `recoup rules drop`", maxRules)
	}
	rule.ID = ids.New()
	if err := t.save(append(slices.Clone(t.rules), rule)); err != nil {
		return rule, err
	}
	close(t.added)
	t.added = make(chan struct{})
	return rule, nil
}

// Drop removes the one rule whose id begins with a prefix.
func (t *Table) Drop(prefix string) (Rule, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	matches := func(r Rule) bool { return prefix != "" && strings.HasPrefix(r.ID, strings.ToLower(prefix)) }
	i := slices.IndexFunc(t.rules, matches)
	switch {
	case i < 0:
		return Rule{}, apierr.New(apierr.NotFound, "there is no rule %q; `recoup rules list` shows their ids", prefix)
	case slices.ContainsFunc(t.rules[i+1:], matches):
		return Rule{}, apierr.New(apierr.AmbiguousID, "more than one rule begins with %q; type more of the id", prefix)
	}
	dropped := t.rules[i]
	return dropped, t.save(slices.Delete(slices.Clone(t.rules), i, i+1))
}

// Forget removes a task's own rules.
func (t *Table) Forget(taskID string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	kept := slices.DeleteFunc(slices.Clone(t.rules), func(r Rule) bool { return r.TaskID == taskID })
	if len(kept) == len(t.rules) {
		return nil
	}
	return t.save(kept)
}

func (t *Table) save(rules []Rule) error {
	err := atomicfile.Save(t.path, formatVersion, rules)
	if err == nil {
		t.rules = rules
	}
	return err
}
