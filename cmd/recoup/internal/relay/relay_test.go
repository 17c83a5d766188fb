package relay

import (
	"strings"
	"testing"
)

func TestWhatMayBeSaidAgainToANewAgent(t *testing.T) {
	const opening = `{"id":1,"method":"initialize"}` + "\n" + `{"id":2,"method":"session/new"}` + "\n"
	for next, want := range map[string]bool{
		`{"method":"session/cancel"}`:        true,
		"not JSON":                           true,
		`{"id":3,"method":"session/prompt"}`: false,
		`{"id":1,"result":{}}`:               false,
	} {
		e := newEditor(strings.NewReader(opening + next + "\n"))
		var first, second strings.Builder
		e.feed(t.Context(), &first)
		if first.String() != opening+next+"\n" || e.canRepeat() != want {
			t.Errorf("after %s: passed on %q, and canRepeat = %v", next, &first, e.canRepeat())
		}
		if want {
			e.feed(t.Context(), &second)
			if second.String() != first.String() {
				t.Errorf("after %s: the next agent got %q", next, &second)
			}
		}
	}
}

func TestStderrIsHeldUntilItIsReleased(t *testing.T) {
	var shown strings.Builder
	stderr := newHeldStderr(&shown)
	_, _ = stderr.Write([]byte("early "))
	if shown.Len() > 0 || string(stderr.unseen()) != "early " {
		t.Errorf("before: shown %q, unseen %q", &shown, stderr.unseen())
	}
	stderr.release()
	_, _ = stderr.Write([]byte("late"))
	stderr.release()
	if shown.String() != "early late" || stderr.unseen() != nil {
		t.Errorf("after: shown %q, unseen %q", &shown, stderr.unseen())
	}
}
