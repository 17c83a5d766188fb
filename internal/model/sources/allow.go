package sources

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/model/apierr"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// CheckAllowances refuses what cannot stand for the sources that an agent may add.
func CheckAllowances(allowed []string) error {
	if len(allowed) > Max {
		return apierr.Invalid("a task allows at most %d sources; name a directory that holds them, or use * in a URL", Max)
	}
	for _, place := range allowed {
		if _, secret, err := Clean(&pb.Source{Repository: place}); err != nil {
			return err
		} else if secret != "" {
			return apierr.Invalid("an allowed source is stored, so its URL may hold no credentials; give those to git's credential helper")
		}
	}
	return nil
}

// Allows reports whether an agent may add a source. A path allows the repositories
// under it, which get worktrees. A folder is the user's live files, so only its own path allows it.
func Allows(allowed []string, s *pb.Source) bool {
	if s.GetSetup() != nil || s.GetBranch() != "" || s.GetPullRequest() != "" || s.GetMode() == pb.SourceMode_SOURCE_MODE_LOCAL {
		return false
	}
	return slices.ContainsFunc(allowed, func(pattern string) bool {
		switch place := Place(s); {
		case IsURL(pattern) != IsURL(place):
			return false
		case IsURL(place):
			matched, _ := path.Match(bare(pattern), bare(place))
			return matched && !strings.Contains(place, "..") && !strings.ContainsAny(place, `%\`)
		case s.GetFolder() != "":
			return filepath.Clean(place) == filepath.Clean(pattern)
		default:
			return paths.Within(pattern, place)
		}
	})
}

func bare(url string) string { return strings.TrimSuffix(strings.TrimSuffix(url, "/"), ".git") }
