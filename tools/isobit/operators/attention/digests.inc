{"attention/none", ""},
