# English story words, by how well they say what a story is about. Plurals match too.
# In an English catalogue, `reason` quotes only subjects and details. `words` prefers them in that
# order, and shows filler only when a story has nothing else.

# One of these names a subject on its own.
subjects: >-
  alien extraterrestrial spaceship spacecraft starship astronaut galaxy asteroid comet ufo robot
  android cyborg clone mutant dystopia cyberpunk apocalypse superhero supervillain hacker teleportation
  vampire werewolf werewolves zombie undead ghost haunting haunted poltergeist demon exorcism exorcist
  witch witchcraft wizard sorcerer sorceress sorcery dragon elf elves hobbit goblin troll ogre fairy
  mermaid unicorn genie mummy monster séance paranormal supernatural slasher magician magic
  dinosaur shark whale dolphin penguin gorilla ape chimpanzee elephant lion tiger panda wolf wolves dog
  puppy horse pig crocodile spider ant toy puppet
  heist robbery safecracker thief thieves burglar gangster mobster mob mafia yakuza cartel hitman
  assassin assassination vigilante spy espionage detective sleuth whodunit kidnapping hostage ransom
  hijacking smuggler bootlegger fugitive prison inmate courtroom jury undercover conspiracy
  blackmail bodyguard mercenary casino poker gambler gambling revenge
  cowboy gunfighter gunslinger outlaw samurai ninja gladiator viking knight pirate musketeer
  pharaoh princess swordsman submarine platoon commando sniper paratrooper battleship
  boxer boxing baseball basketball football soccer hockey golf golfer tennis wrestler wrestling racing
  surfer surfing skateboarding karate chess cheerleader olympics
  ballet ballerina ballroom tango dancer jazz opera orchestra pianist rapper songwriter circus
  chef cooking bakery wedding fraternity sorority
  archaeologist treasure expedition mountaineer climber avalanche glacier shipwreck castaway mutiny
  volcano earthquake tornado hurricane tsunami jungle safari firefighter aviator
  space terrorist terrorism dystopian virus plague lawyer

# These are quoted only in pairs.
details: >-
  planet orbit rocket moon lunar colony invasion astronomer scientist physicist inventor
  experiment laboratory machine computer algorithm programmer simulation technology timeline paradox
  portal dimension universe humanity mankind wasteland futuristic apocalyptic nuclear
  radiation outbreak epidemic pandemic quarantine antidote bunker survivor survival
  disaster creature beast serpent curse nightmare coffin crypt graveyard cemetery tomb fangs ritual
  psychic possession doll mansion manor attic cabin dungeon labyrinth spell potion prophecy quest
  kingdom realm empire emperor king queen prince duke duchess throne crown palace castle fortress
  coronation royal monarchy medieval warrior sword archer barbarian warlord rebel rebellion revolution
  uprising resistance dictator villain superpowers mythology enchanted magical
  war battle soldier army navy marine troops sergeant colonel admiral regiment squadron
  battalion trench battlefield combat siege bomber bomb missile torpedo pilot airplane helicopter
  military mission rescue agent operative spymaster informant traitor
  police cop sheriff marshal inspector investigator investigation precinct homicide murder murderer
  killer psychopath stalker suspect alibi clue fingerprint poison disappearance kidnapper abduction
  crime criminal gang underworld kingpin syndicate corruption robber vault loot getaway jewel diamond
  forger swindler scam fraud bounty manhunt convict prisoner warden parole jail vengeance betrayal
  attorney prosecutor judge juror trial verdict witness testimony lawsuit
  president senator politician election politics diplomat scandal journalist reporter newspaper
  stockbroker banker bank tycoon millionaire billionaire inheritance heiress
  frontier ranch rancher cattle saloon stagecoach posse lawman cavalry railroad prospector gold
  ship sailor captain navigator voyage sea ocean island reef harbour harbor lighthouse galleon yacht
  fisherman diver underwater mountain summit blizzard wilderness desert forest arctic cave swamp
  explorer relic artifact ruins pyramid scroll temple climbing mountaineering storm flood
  highway motel hitchhiker trucker motorcycle biker train taxi racer diner vacation camping
  coach athlete champion championship tournament quarterback league fighter trophy
  singer musician band guitarist drummer composer concert rock punk blues choir piano violin dance
  dancing waltz choreographer comedian clown painter artist poet novelist playwright photographer
  fashion restaurant kitchen cook baker recipe pastry cookbook spice wine chocolate
  romance courtship bride groom bridesmaid fiancé fiancée honeymoon marriage engagement divorce
  sweetheart matchmaker widow widower orphan orphanage nanny babysitter twin sibling friendship
  childhood teenager school classroom college campus student teacher professor graduation prom bully prank
  roommate neighbourhood suburb village farm farmer hotel
  animal cat kitten bear fox rabbit mouse mice monkey bird fish duck owl deer snake zoo pet woodland
  puzzle platformer roguelike sandbox stealth shooter crafting tactics maze

# Words about the production or the telling, and words that fit any story.
filler: >-
  film movie picture feature cinema cinematic cinematography director directorial direct producer
  production produce writer written wrote screenplay screenwriter script scripted star stars actor actress
  cast role character protagonist antagonist cameo ensemble performance debut sequel prequel remake
  reboot installment instalment franchise trilogy series episode season adaptation novel book story
  stories tale plot premise narrative narration narrator title subtitle version edition release premiere
  studio distributor distribution theater theatre theatrical television tv dvd vhs video format imax
  widescreen footage scene sequence shot soundtrack score budget gross grossing box office million
  billion dollar blockbuster hit success successful commercial critic critical review reception acclaim
  award nomination nominee academy oscar festival registry preservation significant cult classic
  masterpiece genre drama comedy comedies thriller action fiction sci fi short voice interview
  documentary animation animator live-action effects audience rating list poll worldwide domestic
  original best greatest highest positive negative mixed notable popular famous known major main
  lead leads supporting based set sets follows tells centers centres focuses revolves concerns depicts
  chronicles portrays explores examines involves includes continues unfolds begins starts ends takes
  makes made gets goes comes finds found becomes tries turns decides discovers learns meets returns
  wants needs seems leaves brings gives helps lives plays uses sees knows faces joins won took went
  make find try come turn decide discover learn meet return want need leave bring help use know face
  like just soon later despite way thing time year day week month life man men woman women people
  person new old young good great big little long real true different special certain second final
  early late named called number place order end start help work world lot kind sort able
  rank ran run remade held hold added addition project period point setting concept initial cost profit
  anniversary reputation widespread winner win reaction inflation independent expand focus personal
  event experience circumstance case attempt chance far near home motion stage draw left met despite
  earn receive consider regard praise cite appear serve create develop provide remain spawn inspire
  record sale rental market weekend domestically history list version element theme style term fact

# Genres that name a format or nothing, and cast entries that name nobody. Separated by commas.
formats: >-
  imax, 3d, 4k, hd, short, shorts, short film, tv movie, tv movies, movie, movies, film, feature,
  tv show, tv shows, series, video, (no genres listed), none, unknown, other, n/a, international movies,
  international tv shows, foreign, independent movies, indie, early access, free to play
placeholders: unknown, various, various artists, various directors, n/a, na, none, null, tba, tbd, uncredited
