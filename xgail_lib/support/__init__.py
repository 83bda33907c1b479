"""What every part needs: stored files, devices, shipped data, intervals and progress bars."""
