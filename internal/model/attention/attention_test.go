package attention

import (
	"errors"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

func TestOnlyOpenActionsAreSuggested(t *testing.T) {
	isOpen := map[commonv1.Action]bool{Remove: true, Commit: false, Diff: true, Prompt: true}
	a := New(isOpen, []commonv1.Action{Commit, Diff, Pull, Prompt})
	if want := []commonv1.Action{Prompt, Diff, Remove}; !slices.Equal(a.GetOpenActions(), want) {
		t.Errorf("open: got %v, want %v", a.GetOpenActions(), want)
	}
	if want := []commonv1.Action{Diff, Prompt}; !slices.Equal(a.GetSuggestedActions(), want) {
		t.Errorf("suggested: got %v, want %v", a.GetSuggestedActions(), want)
	}
}

func TestAnEmptyAttentionIsNotAnOldServer(t *testing.T) {
	if err := Check(&launchv1.Task{}); !errors.Is(err, ErrOldServer) {
		t.Errorf("with no attention: got %v", err)
	}
	wire, err := proto.Marshal(&launchv1.Task{Attention: New(nil, nil)})
	received := new(launchv1.Task)
	if err := errors.Join(err, proto.Unmarshal(wire, received), Check(received)); err != nil {
		t.Errorf("with an empty one: got %v", err)
	}
}
