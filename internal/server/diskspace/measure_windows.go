package diskspace

import "golang.org/x/sys/windows"

func measure(dir string) (space, error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return space{}, err
	}
	var s space
	err = windows.GetDiskFreeSpaceEx(name, &s.available, &s.total, nil)
	return s, err
}
