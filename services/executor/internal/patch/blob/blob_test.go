package blob

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/testenv"
)

// add puts the text in a batch that ends with outcome.
func add(t *testing.T, s *Store, text string, outcome error) (sum Sum) {
	err := s.Add(func(put Consumer) (err error) {
		sum, _, err = put(strings.NewReader(text))
		return errors.Join(err, outcome)
	})
	if !errors.Is(err, outcome) {
		t.Fatal(err)
	}
	return sum
}

func TestAFailedBatchKeepsNothing(t *testing.T) {
	s := testenv.Must(Open(t.TempDir()))(t)
	sum := add(t, s, "text", errors.New("the disk is full"))
	if _, err := s.Bytes(sum); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("its blob gave %v", err)
	}
	if left := testenv.Must(os.ReadDir(s.incoming))(t); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestADamagedBlobIsNotHandedOut(t *testing.T) {
	s := testenv.Must(Open(t.TempDir()))(t)
	sum := add(t, s, "text", nil)
	if err := os.Truncate(s.path(sum), 2); err != nil {
		t.Fatal(err)
	}
	if got, err := s.Bytes(sum); err == nil {
		t.Errorf("it reads as %q", got)
	}
	add(t, s, "text", nil)
	if got, err := s.Bytes(sum); string(got) != "text" || err != nil {
		t.Errorf("put again, it reads as %q, %v", got, err)
	}
}

func TestSweepKeepsWhatIsInUseOrRecent(t *testing.T) {
	s := testenv.Must(Open(t.TempDir()))(t)
	used, unused, recent := add(t, s, "used", nil), add(t, s, "unused", nil), add(t, s, "recent", nil)
	old := time.Now().Add(-2 * time.Hour)
	err := errors.Join(
		os.Chtimes(s.path(used), old, old),
		os.Chtimes(s.path(unused), old, old),
		s.Sweep(old.Add(time.Hour), []Sum{used}))
	if err != nil {
		t.Fatal(err)
	}
	for sum, kept := range map[Sum]bool{used: true, unused: false, recent: true} {
		if got, err := s.Bytes(sum); (err == nil) != kept {
			t.Errorf("%s reads as %q, %v; want kept: %v", sum, got, err, kept)
		}
	}
}
