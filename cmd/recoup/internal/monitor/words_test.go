package monitor

import (
	"os"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

func TestEveryCategoryAndClassIsPutIntoWords(t *testing.T) {
	manual := string(testenv.Must(os.ReadFile("../../../../docs/failures.md"))(t))
	wantListed := func(name string) {
		if !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("docs/failures.md lacks %s", name)
		}
	}
	for number := range commonv1.FailureCategory_name {
		if category := commonv1.FailureCategory(number); category != 0 {
			if wantListed(enum.Name(category)); headlines[category] == "" {
				t.Errorf("%v has no headline", category)
			}
		}
	}
	for number := range recoveryv1.FailureClass_name {
		if number != 0 {
			wantListed(enum.Name(recoveryv1.FailureClass(number)))
		}
	}
}
