export const en = {
  "export.leftOut":
    "The filter leaves out {n} event of the same work, so the other views will be incomplete.|The filter leaves out {n} events of the same work, so the other views will be incomplete.",
  "export.wasFiltered":
    "This is an export of filtered events, and it lacks {n} event of the same work. What shows as running or open may have ended.|This is an export of filtered events, and it lacks {n} events of the same work. What shows as running or open may have ended.",
  "sql.chart.against": "{y} against {x}",
  "sql.chart.cut": "only the first {n} rows",
  "sql.chart.leftOut":
    "{n} row with NULL or no finite value is left out|{n} rows with NULL or no finite value are left out",
  "sql.noChart.oneColumn":
    "No chart: it takes a column of labels, times or numbers, and then a column of numbers.",
  "sql.noChart.notNumbers":
    "No chart: every column after the first must hold numbers, and “{name}” does not.",
  "sql.noChart.fewRows": "No chart: it takes at least two rows.",
  "sql.noChart.fewPoints":
    "No chart: fewer than two rows have a finite value in both of the first two columns.",
  "sql.noChart.noValues": "No chart: the first rows have no finite value in “{name}”.",
  "sql.noChart.noScale":
    "No chart: the values of “{name}” are too close together or too extreme to draw, so subtract the smallest or scale them.",
};
export const ko = {
  "export.leftOut": "필터가 같은 작업의 이벤트 {n}개를 제외하므로 다른 화면은 불완전해집니다.",
  "export.wasFiltered":
    "필터링된 이벤트를 내보낸 파일이며 같은 작업의 이벤트 {n}개가 빠져 있습니다. 실행 중이거나 열려 있다고 표시된 것도 이미 끝났을 수 있습니다.",
  "sql.chart.against": "{x}에 따른 {y}",
  "sql.chart.cut": "처음 {n}개 행만",
  "sql.chart.leftOut": "NULL이거나 유한한 값이 없는 {n}개 행 제외",
  "sql.noChart.oneColumn": "차트 없음: 레이블, 시간 또는 숫자 열과 그 뒤의 숫자 열이 필요합니다.",
  "sql.noChart.notNumbers":
    "차트 없음: 첫 열 뒤의 모든 열은 숫자여야 하는데 “{name}” 열은 숫자가 아닙니다.",
  "sql.noChart.fewRows": "차트 없음: 행이 두 개 이상 필요합니다.",
  "sql.noChart.fewPoints": "차트 없음: 처음 두 열 모두에 유한한 값이 있는 행이 두 개 미만입니다.",
  "sql.noChart.noValues": "차트 없음: 처음 행들의 “{name}” 열에 유한한 값이 없습니다.",
  "sql.noChart.noScale":
    "차트 없음: “{name}” 열의 값이 서로 너무 가깝거나 너무 극단적이므로 최솟값을 빼거나 배율을 조정하세요.",
};
export const zh = {
  "export.leftOut": "筛选会略去同一工作的 {n} 个事件，因此其他视图将不完整。",
  "export.wasFiltered":
    "这是筛选后导出的事件，缺少同一工作的 {n} 个事件。显示为运行中或已打开的内容可能已经结束。",
  "sql.chart.against": "{y} 随 {x} 的分布",
  "sql.chart.cut": "仅前 {n} 行",
  "sql.chart.leftOut": "已略去 {n} 行 NULL 或非有限值",
  "sql.noChart.oneColumn": "没有图表：需要一列标签、时间或数字，其后再有一列数字。",
  "sql.noChart.notNumbers": "没有图表：第一列之后的每一列都必须是数字，而“{name}”不是。",
  "sql.noChart.fewRows": "没有图表：至少需要两行。",
  "sql.noChart.fewPoints": "没有图表：前两列都是有限值的行不足两行。",
  "sql.noChart.noValues": "没有图表：前几行的“{name}”没有有限值。",
  "sql.noChart.noScale": "没有图表：“{name}”的值过于接近或过于极端，请减去最小值或进行缩放。",
};
