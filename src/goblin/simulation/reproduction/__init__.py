"""The experiments of the RAGE and GOBLIN papers, and a test of GOBLIN's theorems."""
