// Package models turns the name of a model's provider into what it takes to call it.
package models

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// The names of the presets.
const (
	MiniMax  = "minimax"
	DeepSeek = "deepseek"
)

var presets = map[string]*commonv1.Model{
	MiniMax:  {BaseUrl: "https://api.minimax.io/v1", Model: "MiniMax-M3", KeyVariable: "MINIMAX_API_KEY"},
	DeepSeek: {BaseUrl: "https://api.deepseek.com", Model: "deepseek-v4-pro", KeyVariable: "DEEPSEEK_API_KEY"},
}

// Presets returns the names of the presets.
func Presets() []string { return slices.Sorted(maps.Keys(presets)) }

// Resolve returns a copy of a model that is complete and valid.
func Resolve(given *commonv1.Model) (*commonv1.Model, error) {
	name := strings.ToLower(strings.TrimSpace(given.GetName()))
	m := new(commonv1.Model)
	proto.Merge(m, presets[name])
	proto.Merge(m, given)
	m.Name = name

	// The address is stored with the run, so no error quotes it.
	switch address, err := url.Parse(m.GetBaseUrl()); {
	case m.GetBaseUrl() == "":
		return nil, apierr.Invalid("there is no model provider %q; choose %s, or give the URL of an OpenAI-compatible API", name, strings.Join(Presets(), " or "))
	case err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https":
		return nil, apierr.Invalid("the model's URL must begin with http:// or https://")
	case address.User != nil || address.RawQuery != "":
		return nil, apierr.Invalid("the model's URL may hold no credentials and no query, since it is stored; put the key in a variable")
	case m.GetModel() == "":
		return nil, apierr.Invalid("the provider %q needs the name of a model", name)
	}
	return m, nil
}
