{"transformer/dense", "cf4b901a150ab00b704a991c9b6a1700bb408e2cba9daf3ed6667ffa18e98758"},
{"transformer/experts", "5d66f85ed6a9f2ef255eb7a099fe08ff29fe1d2507715b75a372ddc2a1b54daa"},
