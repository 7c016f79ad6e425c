set(libraries region-player)
