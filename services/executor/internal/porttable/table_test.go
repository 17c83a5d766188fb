package porttable

import (
	"fmt"
	"net"
	"path/filepath"
	"testing"

	"github.com/recoup/recoup/internal/model/ports"
	"github.com/recoup/recoup/internal/testenv"
)

func TestTasksKeepPortsOfTheirOwnAcrossARestart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ports.json")
	table := testenv.Must(Open(path))(t)
	owners := map[int32]string{}
	for i := range 100 {
		id := fmt.Sprint("task-", i)
		first := testenv.Must(table.Reserve(id))(t)
		if first == 0 || first%ports.Count != 0 || owners[first] != "" {
			t.Fatalf("%s got %d, which %q has", id, first, owners[first])
		}
		owners[first] = id
	}
	table = testenv.Must(Open(path))(t)
	for first, id := range owners {
		if again := testenv.Must(table.Reserve(id))(t); again != first {
			t.Errorf("%s had %d, and now has %d", id, first, again)
		}
		testenv.Must(0, table.Release(id))(t)
	}
	if left := testenv.Must(Open(path))(t).byTask; len(left) > 0 {
		t.Errorf("still held: %v", left)
	}
}

func TestABlockWithAPortInUseIsPassedOver(t *testing.T) {
	server := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer server.Close()
	inUse := int32(server.Addr().(*net.TCPAddr).Port)
	if got := (span{first: inUse - 9, blocks: 1}).findFree(0, nil); got != 0 {
		t.Errorf("got the block at %d, though %d is in use", got, inUse)
	}
}

func TestCopiesGetOtherPortsThanTasksAndEachOther(t *testing.T) {
	table := testenv.Must(Open(filepath.Join(t.TempDir(), "ports.json")))(t)
	seen := map[int32]bool{testenv.Must(table.Reserve("task"))(t): true}
	for range 20 {
		first := table.Lend()
		if first == 0 || seen[first] {
			t.Fatalf("a copy got %d, after %v", first, seen)
		}
		seen[first] = true
	}
}
