// What a rule can measure of an item's outline.

export const MEASURES = {
  long_mm: { title: "Length", unit: "mm", least: 0, most: 10_000 },
  short_mm: { title: "Width", unit: "mm", least: 0, most: 10_000 },
  area_mm2: { title: "Area", unit: "mm²", least: 0, most: 100_000_000 },
  aspect: { title: "Length to width", unit: "", least: 0, most: 1000 },
  solidity: { title: "Solidity", unit: "", least: 0, most: 1 },
  red: { title: "Red", unit: "", least: 0, most: 255 },
  green: { title: "Green", unit: "", least: 0, most: 255 },
  blue: { title: "Blue", unit: "", least: 0, most: 255 },
};
