package e2e

import (
	"net/http"
	"strings"

	"github.com/recoup/recoup/internal/testenv"
)

// playReview has a pull request meet a flaky check, then a comment, and then its merge. Each
// comes as soon as the one before has been dealt with, so that every poll has something to do.
func (h *reviewHub) playReview(comment string) {
	h.with(func() {
		h.intercept = func(_ http.ResponseWriter, r *http.Request) bool {
			switch {
			case h.opened == nil:
			case r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/pulls"):
				h.t.Error("a second pull request was opened")
			case h.reruns == 0:
				h.jobs[h.head()] = []hubJob{{id: 3, conclusion: "failure", log: "read ECONNRESET"}}
			case len(h.lists["issues/1/comments"]) == 0:
				h.jobs[h.head()] = []hubJob{{id: 13, conclusion: "success"}}
				h.say("issues/1/comments", "mate", comment, "")
			case len(h.replies) > 0:
				h.merged = true
			}
			return false
		}
	})
}

// wantReviewPlayed wants one reply, and a file's content merged in two commits: the task's and the review's.
func (h *reviewHub) wantReviewPlayed(file, content string) {
	h.t.Helper()
	h.with(func() {
		if !h.merged || len(h.replies) != 1 {
			h.t.Errorf("it is merged: %t; the replies are %q", h.merged, h.replies)
			return
		}
		if got := testenv.Sh(h.t, h.headRepo, "git rev-list --count main.."+h.head()+"; git show "+h.head()+":"+file); got != "2\n"+content {
			h.t.Errorf("the branch's count of commits, and its file, are\n%s", got)
		}
	})
}
