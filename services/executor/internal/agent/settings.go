package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"
)

// A Setting is something to choose, such as the model. ACP has had two ways to
// offer each, and agents differ in which they speak.
type Setting struct {
	// Current is empty if the agent does not say.
	Current string

	noun    string
	choices []choice
	set     func(ctx context.Context, id string) error
}

type choice struct{ id, name string }

// NoSuchChoiceError means that the agent does not offer what was asked for.
type NoSuchChoiceError struct {
	Noun, Wanted string
	Choices      []string
}

func (e *NoSuchChoiceError) Error() string {
	if len(e.Choices) == 0 {
		return fmt.Sprintf("the agent offers no choice of %s; leave the %[1]s out", e.Noun)
	}
	return fmt.Sprintf("the agent has no %s %q; choose one of: %s", e.Noun, e.Wanted, strings.Join(e.Choices, ", "))
}

// Choose picks a choice by its id or its name. An empty one changes nothing.
func (s *Setting) Choose(ctx context.Context, wanted string) error {
	if wanted == "" {
		return nil
	}
	i := slices.IndexFunc(s.choices, func(c choice) bool { return c.id == wanted })
	if i < 0 {
		i = slices.IndexFunc(s.choices, func(c choice) bool { return strings.EqualFold(c.id, wanted) || strings.EqualFold(c.name, wanted) })
	}
	if i < 0 {
		e := &NoSuchChoiceError{Noun: s.noun, Wanted: wanted}
		for _, c := range s.choices {
			e.Choices = append(e.Choices, c.id)
		}
		return e
	}
	s.Current = s.choices[i].id
	return s.set(ctx, s.Current)
}

// Model returns the session's choice of model.
func (s *Session) Model() *Setting {
	setting := s.option(acp.SessionConfigOptionCategoryModel)
	if models := s.state.Models; setting.set == nil && models != nil {
		setting.Current, setting.set = models.Current, s.setter("session/set_model", "modelId")
		for _, m := range models.Available {
			setting.choices = append(setting.choices, choice{m.ID, m.Name})
		}
	}
	return setting
}

// Mode returns the session's choice of mode.
func (s *Session) Mode() *Setting {
	setting := s.option(acp.SessionConfigOptionCategoryMode)
	if modes := s.state.Modes; setting.set == nil && modes != nil {
		setting.Current, setting.set = string(modes.CurrentModeId), s.setter(acp.AgentMethodSessionSetMode, "modeId")
		for _, m := range modes.AvailableModes {
			setting.choices = append(setting.choices, choice{string(m.Id), m.Name})
		}
	}
	return setting
}

func (s *Session) setter(method, field string) func(context.Context, string) error {
	return func(ctx context.Context, id string) error {
		_, err := call[json.RawMessage](ctx, s.agent, method, map[string]string{"sessionId": s.ID(), field: id})
		return err
	}
}

// option returns the config option of a category. It has no setter if there is none.
func (s *Session) option(category acp.SessionConfigOptionCategory) *Setting {
	setting := &Setting{noun: string(category)}
	i := slices.IndexFunc(s.state.ConfigOptions, func(o acp.SessionConfigOption) bool {
		return o.Select != nil && (string(o.Select.Id) == string(category) || o.Select.Category != nil && *o.Select.Category == category)
	})
	if i < 0 {
		return setting
	}
	option := s.state.ConfigOptions[i].Select
	var values []acp.SessionConfigSelectOption
	if option.Options.Ungrouped != nil {
		values = *option.Options.Ungrouped
	} else if option.Options.Grouped != nil {
		for _, group := range *option.Options.Grouped {
			values = append(values, group.Options...)
		}
	}
	for _, v := range values {
		setting.choices = append(setting.choices, choice{string(v.Value), v.Name})
	}
	setting.Current = string(option.CurrentValue)
	setting.set = func(ctx context.Context, id string) error {
		_, err := call[json.RawMessage](ctx, s.agent, acp.AgentMethodSessionSetConfigOption,
			acp.SetSessionConfigOptionValueId{SessionId: s.state.ID, ConfigId: option.Id, Value: acp.SessionConfigValueId(id)})
		return err
	}
	return setting
}
