package models

import (
	"strings"
	"testing"

	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

func TestAPresetFillsInWhatIsNotGiven(t *testing.T) {
	got, err := Resolve(&commonv1.Model{Name: " DeepSeek ", Model: "mine"})
	if err != nil || got.GetName() != DeepSeek || got.GetModel() != "mine" || got.GetKeyVariable() != "DEEPSEEK_API_KEY" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestARefusalDoesNotQuoteTheURL(t *testing.T) {
	for url, want := range map[string]string{
		"":                                 "there is no model provider",
		"ftp://example.com/hunter2":        "http:// or https://",
		"https://me:hunter2@example.com":   "no credentials",
		"https://example.com/?key=hunter2": "no query",
		"https://example.com/v1":           "needs the name of a model",
	} {
		_, err := Resolve(&commonv1.Model{Name: "office", BaseUrl: url})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", url, err, want)
		}
	}
}
