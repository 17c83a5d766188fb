package mcp

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

func TestABoundServerReachesOnlyItsTask(t *testing.T) {
	for _, c := range []struct {
		bound, asked, want string
		err                error
	}{
		{bound: "", asked: "ff", want: "ff"},
		{bound: "abcd", asked: "", want: "abcd"},
		{bound: "abcd", asked: "AB", want: "abcd"},
		{bound: "abcd", asked: "ff", err: errNotYours},
	} {
		if got, err := (Tools{TaskID: c.bound}).resolve(taskRef{c.asked}); got != c.want || !errors.Is(err, c.err) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestWhatAnAgentsSourceBecomes(t *testing.T) {
	dir := testenv.Dir(t)
	testenv.Sh(t, dir, "mkdir -p repo/.git notes bare.git; ln -s repo link")
	in := func(name string) string { return filepath.Join(dir, name) }
	for from, want := range map[string]*materializerv1.Source{
		"https://example.com/a/b": {Repository: "https://example.com/a/b"},
		in("link"):                {Repository: in("repo")},
		in("bare.git"):            {Repository: in("bare.git")},
		in("notes"):               {Folder: in("notes")},
		"relative":                nil,
	} {
		if got, err := (wantedSource{From: from}).source(); (err != nil) != (want == nil) || !proto.Equal(got, want) {
			t.Errorf("%s: got %v, %v; want %v", from, got, err, want)
		}
	}
}

func TestASummaryHasTheServersAttentionOrNone(t *testing.T) {
	asking := &commonv1.Attention{NeedsPerson: true, Reason: attention.Question, OpenActions: []commonv1.Action{attention.Answer}}
	for want, a := range map[string]*commonv1.Attention{
		``:                                    nil,
		`,"attention":{"needs_person":false}`: {},
		`,"attention":{"needs_person":true,"reason":"question","open_actions":["answer"]}`: asking,
	} {
		got := testenv.Must(json.Marshal(summarize(&launchv1.Task{Id: "a", Attention: a})))(t)
		if string(got) != `{"id":"a","state":"unspecified","title":""`+want+`}` {
			t.Errorf("got %s, want it to end with %s", got, want)
		}
	}
}
