package repoint

import (
	"path/filepath"
	"testing"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/testenv"
)

var onWindows = Move{From: `C:\src\my app`, To: `D:\copy\my app`}

func TestEverySpellingOfAWindowsPathIsRepointed(t *testing.T) {
	for text, want := range map[string]string{
		`c:\Src\my app\lib`:               `D:\copy\my app\lib`,
		`{'pkg': 'C:\\src\\my app\\pkg'}`: `{'pkg': 'D:\\copy\\my app\\pkg'}`,
		`"file:///C:/src/my%20app"`:       `"file:///D:/copy/my%20app"`,
		`cd "/c/src/my app"`:              `cd "/D/copy/my app"`,
		`C:\src\my app2`:                  `C:\src\my app2`,
	} {
		if got := onWindows.Text(text); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}

func TestAnEditableInstallOnWindowsIsShadowed(t *testing.T) {
	for name, content := range map[string]string{"app.pth": `C:\src\my app\src`, "__editable___app_finder.py": `MAPPING = {'app': 'C:\\src\\my app\\src\\app'}`} {
		venv := testenv.Dir(t)
		testenv.Sh(t, venv, "mkdir -p Scripts Lib/site-packages; cat >Lib/site-packages/"+name+" <<'END'\n"+content+"\r\nEND")
		env := onWindows.Env(environ.Env{"PATH=" + filepath.Join(venv, "Scripts")})
		if got := env.Get("PYTHONPATH"); got != `D:\copy\my app\src` {
			t.Errorf("with %s, PYTHONPATH is %q", name, got)
		}
	}
}
