package blob

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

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

func TestZerosTakeLittleRoom(t *testing.T) {
	s := testenv.Must(Open(t.TempDir()))(t)
	sum := add(t, s, strings.Repeat("\x00", 8<<20), nil)
	if size := testenv.Must(os.Stat(s.path(sum)))(t).Size(); size > 16<<10 {
		t.Errorf("8 MiB of zeros take %d bytes", size)
	}
}

func TestABlobOfTheFirstFormatIsReadAndCollected(t *testing.T) {
	s := testenv.Must(Open(t.TempDir()))(t)
	sum, _, err := Hash(strings.NewReader("plain"))
	if err := errors.Join(err, os.Mkdir(s.plainDir, 0o700), os.WriteFile(s.plainPath(sum), []byte("plain"), 0o600)); err != nil {
		t.Fatal(err)
	}
	wantKept(t, s, sum, true)
	collect(t, s, func(*Marks) {})
	wantKept(t, s, sum, false)
}

func collect(t *testing.T, s *Store, keep func(*Marks)) {
	t.Helper()
	err := s.Collect(t.Context(), func(m *Marks) error {
		keep(m)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func wantKept(t *testing.T, s *Store, sum Sum, kept bool) {
	t.Helper()
	if got, err := s.Bytes(sum); (err == nil) != kept {
		t.Errorf("%s reads as %q, %v; want kept: %v", sum, got, err, kept)
	}
}

func TestACollectionSparesWhatIsMarkedOrHeld(t *testing.T) {
	s := testenv.Must(Open(t.TempDir()))(t)
	marked, unused, putAgain := add(t, s, "marked", nil), add(t, s, "unused", nil), add(t, s, "put again", nil)
	release := s.Hold()
	held := add(t, s, "held", nil)
	collect(t, s, func(m *Marks) {
		m.Keep(marked)
		// This work ends after the records have been read, so no mark has its blobs.
		add(t, s, "put again", nil)
		release()
	})
	for sum, kept := range map[Sum]bool{marked: true, unused: false, putAgain: true, held: true} {
		wantKept(t, s, sum, kept)
	}
	collect(t, s, func(*Marks) {})
	wantKept(t, s, held, false)
}
