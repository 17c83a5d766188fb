package sources

import (
	"testing"

	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
)

func TestAllows(t *testing.T) {
	allowed := []string{"/src", "/notes", "https://example.com/acme/*", "git@example.com:acme/lib.git"}
	for source, want := range map[*pb.Source]bool{
		{Repository: "/src/lib", Base: "v2"}:                        true,
		{Repository: "/src-two"}:                                    false,
		{Repository: "/src/../etc"}:                                 false,
		{Folder: "/notes"}:                                          true,
		{Folder: "/src/lib"}:                                        false,
		{Repository: "https://example.com/acme/lib.git"}:            true,
		{Repository: "https://example.com/acme/.."}:                 false,
		{Repository: "https://example.com/acme/%2e%2e%2fother"}:     false,
		{Repository: "https://example.com/other/lib"}:               false,
		{Repository: "git@example.com:acme/lib"}:                    true,
		{Repository: "file:///src/lib"}:                             false,
		{Repository: "/src/lib", Setup: &commonv1.Command{}}:        false,
		{Repository: "/src/lib", Branch: "main"}:                    false,
		{Repository: "/src", Mode: pb.SourceMode_SOURCE_MODE_LOCAL}: false,
	} {
		if got := Allows(allowed, source); got != want {
			t.Errorf("Allows(%v) = %v", source, got)
		}
	}
}
