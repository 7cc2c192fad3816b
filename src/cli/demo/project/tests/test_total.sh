expect total 62
