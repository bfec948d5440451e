# Every pin: a new release of anything is one new entry here.
default_kubernetes: 1.34.3
